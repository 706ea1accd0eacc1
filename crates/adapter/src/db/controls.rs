//! Skipstone's own options in a call of `SetOptions` or `SetDBOptions`.

use skipstone_core::settings::controls::Controls;
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

use crate::ffi::{Bytes, CxxString, slice_from};

#[repr(C)]
struct NamedValue<'a> {
    name: Bytes<'a>,
    value: Bytes<'a>,
}

fn parse(options: &[NamedValue<'_>]) -> Result<Controls, String> {
    let mut controls = Controls::default();
    options.iter().try_for_each(|it| controls.set(&it.name.text(), &it.value.text()))?;
    Ok(controls)
}

/// Returns whether all are good, and otherwise leaves the reason in `refusal`.
///
/// # Safety
/// There must be `count` options.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_check_controls(
    options: *const NamedValue<'_>,
    count: usize,
    refusal: &mut CxxString,
) -> bool {
    // SAFETY: this is the function's own precondition.
    let options = unsafe { slice_from(options, count) };
    catch_panic(false, || parse(options).map_err(|reason| refusal.set(reason.as_bytes())).is_ok())
}

/// # Safety
/// There must be `count` options.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_apply_controls(
    installation: &Installation,
    options: *const NamedValue<'_>,
    count: usize,
) {
    // SAFETY: this is the function's own precondition.
    let options = unsafe { slice_from(options, count) };
    catch_panic((), || installation.db_state.control(parse(options).unwrap_or_default()));
}
