//! The placeholder entries that charge the user's block cache for filters held outside it.

use skipstone_engine::host::Placeholders;

use crate::ffi::{Owned, opaque};

opaque!(CachePlaceholders);

unsafe extern "C" {
    safe fn sk_placeholders_cache_capacity(placeholders: &CachePlaceholders) -> usize;
    safe fn sk_placeholders_resize(placeholders: &mut CachePlaceholders, bytes: usize) -> usize;
    safe fn sk_placeholders_drop_evicted(placeholders: &mut CachePlaceholders) -> bool;
}

impl Placeholders for Owned<CachePlaceholders> {
    fn cache_capacity(&self) -> usize {
        sk_placeholders_cache_capacity(self)
    }

    fn resize(&mut self, bytes: usize) -> usize {
        sk_placeholders_resize(self, bytes)
    }

    fn drop_evicted(&mut self) -> bool {
        sk_placeholders_drop_evicted(self)
    }
}
