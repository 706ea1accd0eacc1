//! `inspect --html`, as a browser sees it.

use std::os::unix::fs::MetadataExt;

use crate::{Shell, column, damage_filter};

#[test]
fn the_page_draws_every_table_and_keeps_names_as_text() {
    let shell = Shell::new();
    for filter in ["compact:16", "bloom:10", "none"] {
        shell.run(&format!(
            "load <b>db stored.txt --filter {filter} --cf <script>x=\"\u{1b}[1m</script>"
        ));
    }
    shell.run("load <b>db absent.txt");
    damage_filter(&shell.tables("<b>db")[3]);
    let printed = shell.exits(1, "inspect <b>db --tables --html page.html").stdout;
    assert!(!printed.contains(&0x1b));
    assert_eq!(column(&shell.damage_report("inspect <b>db")["tables"], "/file").len(), 4);

    let is_root = shell.path("page.html").metadata().unwrap().uid() == 0;
    let dom = shell.tool(&format!(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --user-data-dir=profile {} --dump-dom file://{}",
        if is_root { "--no-sandbox" } else { "" },
        shell.path("page.html").display()
    ));
    let drawn = |caption: &str, band: u8| -> usize {
        let trees = dom.split("<caption>").filter(|tree| tree.starts_with(caption));
        let table = format!("class=\"band{band}\" style=\"left:0.000%;width:100.000%\"");
        trees.map(|tree| tree.matches(&table).count()).sum()
    };
    assert_eq!([0, 2, 5].map(|band| drawn("As it is", band)), [1, 1, 2]);
    assert_eq!((0..3).map(|band| drawn("Predicted with Skipstone's", band)).sum::<usize>(), 4);
    assert!(dom.contains(&format!("<time>{}", shell.tool("date -u -r page.html +%F").trim())));
    assert!(
        dom.contains("<h1>Filters in &lt;b&gt;db</h1>")
            && dom.contains("<h2>&lt;script&gt;x=\"\\x1b[1m")
    );
    assert!(
        dom.contains("have a damaged filter") && !dom.contains("<script") && !dom.contains("http:")
    );
}
