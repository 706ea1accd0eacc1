//! C++ classes whose contents Rust does not know.

/// Declares C++ classes that Rust sees only by reference. `bridge.h` has each under the same name.
macro_rules! opaque {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}
pub(crate) use opaque;
