//! Passing a sequence of items from C++ to a Rust closure.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A closure that C++ calls for each item, for as long as it returns true. C++ must not keep it.
#[repr(C)]
pub struct Sink<T> {
    state: *mut c_void,
    call: extern "C" fn(*mut c_void, &T) -> bool,
}

struct State<F> {
    visit: F,
    panic: Option<Box<dyn Any + Send>>,
}

/// Runs `call` with a sink for `visit`. A panic in `visit` stops the sequence, and goes on from here once
/// C++ has returned.
#[inline]
pub fn with_sink<T, R, F: FnMut(&T) -> bool>(visit: F, call: impl FnOnce(&Sink<T>) -> R) -> R {
    extern "C" fn give<T, F: FnMut(&T) -> bool>(state: *mut c_void, item: &T) -> bool {
        // SAFETY: this is the state below, which nothing else touches while `call` runs.
        let State { visit, panic } = unsafe { &mut *state.cast::<State<F>>() };
        panic.is_none()
            && catch_unwind(AssertUnwindSafe(|| visit(item))).map_err(|it| *panic = Some(it))
                == Ok(true)
    }
    let mut state = State { visit, panic: None };
    let result = call(&Sink { state: (&raw mut state).cast(), call: give::<T, F> });
    state.panic.map_or(result, |panic| resume_unwind(panic))
}

/// Runs `call`, and lists what `convert` makes of each item.
pub fn collect<T, U, R>(
    convert: impl Fn(&T) -> U,
    call: impl FnOnce(&Sink<T>) -> R,
) -> (Vec<U>, R) {
    let mut list = Vec::new();
    let push = |item: &T| {
        list.push(convert(item));
        true
    };
    let result = with_sink(push, call);
    (list, result)
}
