//! The warnings about settings and options that do not do what the user will expect.

use skipstone_core::settings::UNMATCHED;

use super::Catalog;
use super::warnings::Topic;

impl Catalog {
    /// Called when the setting replaces the user's filter policy, which had `own_bits` bits a key.
    /// Warns if new filters will be smaller. `family` is `None` for options that any column family
    /// may use.
    pub fn note_replaced(&self, family: Option<&str>, own_bits: f64) {
        let settings = family.map_or(&self.settings, |name| self.settings.of(name));
        let bits = settings.sizing_at(None).map_or(0.0, |(_, bits)| bits);
        // The user's size was measured, and is only nearly what they asked for.
        let smaller = (own_bits > bits + 0.5 && !settings.is_off()).then(|| {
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

    /// Warns if the column family asks for range filters, but its keys are not in bytewise order.
    pub fn note_order(&self, family: &str, in_byte_order: bool) {
        let warning = "gets no range filters, as they follow only the bytewise comparator, with no timestamps";
        let unmet = !in_byte_order && self.settings.of(family).range_bits.is_some();
        self.warnings.set_for(family, Topic::KeyOrder, unmet.then_some(warning));
    }

    /// Warns if the setting names a column family that the database does not have.
    pub fn note_name(&self, family: &str, exists: bool) {
        let unmatched = !exists && self.settings.families.contains_key(family);
        self.warnings.set_for(family, Topic::UnmatchedName, unmatched.then_some(UNMATCHED));
    }

    /// Called when a column family has written a table. Warns if Skipstone's filter policy was not
    /// used (`ours` is false), unless another warning already gives the reason.
    pub fn note_writer(&self, family: &str, ours: bool) {
        let warning = "writes tables without Skipstone: its options were not given to install, \
                       or its table factory was replaced afterwards";
        let unexplained = !ours
            && !self.settings.of(family).is_off()
            && !self.warnings.has(family, Topic::Unserved);
        self.warnings.set_for(family, Topic::PolicyBypassed, unexplained.then_some(warning));
    }

    /// Warns if a database reads all of its tables without Skipstone's table factory.
    pub fn note_factory_bypassed(&self, bypassed: bool) {
        let warning = "a database reads its tables without Skipstone, as no column family's options were \
                       given to install. One that is opened by name alone gets default options";
        self.warnings.set(Topic::FactoryBypassed, bypassed.then_some(warning));
    }
}
