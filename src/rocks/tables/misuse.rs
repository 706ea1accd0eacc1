//! The warnings about settings and options that do not do what the user will expect.

use super::catalog::Catalog;
use super::warnings::Topic;
use crate::config::UNMATCHED;

impl Catalog {
    /// Filters of `own_bits` a key have given way to the setting, in one column family or in any.
    pub(crate) fn note_replaced(&self, family: Option<&str>, own_bits: f64) {
        let config = family.map_or(&self.config, |name| self.config.of(name));
        let bits = config.sizing_at(None).map_or(0.0, |(_, bits)| bits);
        // The user's size was measured, and is only nearly what they asked for.
        let smaller = (own_bits > bits + 0.5).then(|| {
            format!(
                "had filters of {own_bits:.0} bits a key, and new tables get {bits}. Ask for more in \
                 the Config, which can have a setting for each column family"
            )
        });
        match family {
            Some(name) => self.warnings.set_for(name, Topic::SmallerFilter, smaller),
            None => self
                .warnings
                .set(Topic::SmallerFilter, smaller.map(|it| format!("the options {it}"))),
        }
    }

    pub(crate) fn note_order(&self, family: &str, in_byte_order: bool) {
        let warning = "gets no range filters, as they follow only the bytewise comparator, with no timestamps";
        let unmet = !in_byte_order && self.config.of(family).range_bits.is_some();
        self.warnings.set_for(family, Topic::KeyOrder, unmet.then_some(warning));
    }

    pub(crate) fn note_name(&self, family: &str, exists: bool) {
        let unmatched = !exists && self.config.families.contains_key(family);
        self.warnings.set_for(family, Topic::UnmatchedName, unmatched.then_some(UNMATCHED));
    }

    /// A column family has written a table, with our policy or without.
    pub(crate) fn note_writer(&self, family: &str, ours: bool) {
        let warning = "writes tables without Skipstone: its options were not given to install, \
                       or its table factory or filter policy was replaced afterwards";
        let unexplained = !ours && !self.warnings.has(family, Topic::Unserved);
        self.warnings.set_for(family, Topic::PolicyBypassed, unexplained.then_some(warning));
    }

    pub(crate) fn note_factory_bypassed(&self, bypassed: bool) {
        let warning = "a database reads its tables without Skipstone, as no column family's options were \
                       given to install. One that is opened by name alone gets default options";
        self.warnings.set(Topic::FactoryBypassed, bypassed.then_some(warning));
    }
}
