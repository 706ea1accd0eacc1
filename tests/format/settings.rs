//! A setting is refused when it is made, or else it works.

use skipstone::Config;

use crate::{LAYOUTS, filter_of, key};

#[test]
fn impossible_settings_are_refused_with_an_example() {
    let sizes = ["", "0", "0.99", "-1", "41", "NaN", "inf", "ten", "0%", "100%", "-1%", "1e-12%"];
    let sized = LAYOUTS
        .iter()
        .chain(&["stock", "auto"])
        .flat_map(|name| sizes.map(|n| format!("{name}:{n}")));
    for setting in sized.chain(
        ["", "bloom", "cuckoo:10", ":10", "auto:1%", "bloom:9,", "none,auto:9"].map(String::from),
    ) {
        let message = setting.parse::<Config>().unwrap_err().to_string();
        assert!(message.contains(&format!("{setting:?}")) && message.contains("bloom:10"));
    }
    assert!(Config::bloom(f64::NAN).is_err() && Config::bloom_with_fp_rate(1.0).is_err());
}

#[test]
fn settings_at_the_limits_build_and_print_as_they_parse() {
    for layout in LAYOUTS {
        for size in ["1", "32", "7.25", "99.9%", "0.0001%"] {
            let config: Config = format!("{layout}:{size}").parse().unwrap();
            let again: Config = config.to_string().parse().unwrap();
            assert_eq!(again.bits_per_key(), config.bits_per_key());
            let filter = filter_of(&config.to_string(), 20_000);
            assert!((0..20_000).all(|index| filter.may_contain(key(index))));
            let bits = filter.as_bytes().len() as f64 * 8.0 / 20_000.0;
            assert!((0.99..1.06).contains(&(bits / config.bits_per_key())), "{config}: {bits}");
        }
    }
}

#[test]
fn settings_by_column_family_print_as_they_parse() {
    let cases = [
        ("auto:10;utxo=compact:16", "auto:10;utxo=compact:16"),
        (
            " b = none ;\r\n a=x=bloom:9,none +bytewise;\n",
            "auto:10;a=x=bloom:9,none+bytewise;b=none",
        ),
        ("bloom:+1e+1+bytewise", "bloom:10+bytewise"),
    ];
    for (setting, printed) in cases {
        assert_eq!(setting.parse::<Config>().unwrap().to_string(), printed);
        assert_eq!(printed.parse::<Config>().unwrap().to_string(), printed);
    }
    let refusals = [
        ("a=none;a=bloom:9", "\"a\" twice"),
        ("auto:10;bloom:9", "needs a column family"),
        ("auto:10;=bloom:9", "name is empty"),
        ("a=bloom:99", "from 1 to 40"),
        ("auto:10+exact", "no +exact"),
        ("auto:10+audit:often", "not a count"),
        ("auto:10;a=none+audit:9", "for the whole database"),
    ];
    for (setting, cause) in refusals {
        assert!(setting.parse::<Config>().unwrap_err().to_string().contains(cause), "{setting}");
    }
}
