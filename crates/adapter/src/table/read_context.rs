//! Rust's access to the thread's `ReadContext`, which `read_context.h` defines.

use std::cell::Cell;

use skipstone_engine::gate::GateAnswers;
use skipstone_engine::host::GateDecision;

/// The gate's part of the context.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GateState<'a> {
    pub decision: GateDecision,
    /// Null outside a read that has been through the gate.
    answers: Option<&'a GateAnswers<'a>>,
}

impl<'a> GateState<'a> {
    #[inline]
    pub fn answers(self) -> GateAnswers<'a> {
        self.answers.copied().unwrap_or_default()
    }
}

unsafe extern "C" {
    /// The calling thread's `ReadContext::gate`.
    safe fn sk_gate_state<'a>() -> *mut GateState<'a>;
}

/// Runs `read` with the gate's decision and answers in the thread's context.
#[inline]
pub fn with_gate_state<T>(
    decision: GateDecision,
    answers: &GateAnswers<'_>,
    read: impl FnOnce() -> T,
) -> T {
    struct Restore<'a>(&'a Cell<GateState<'a>>, GateState<'a>);
    impl Drop for Restore<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    // SAFETY: the field is this thread's own and lives as long as the thread, and a `Cell` has its layout.
    // It holds `answers` only until `Restore` is dropped, while they are still borrowed.
    let field = unsafe { &*sk_gate_state().cast::<Cell<GateState<'_>>>() };
    let _outer = Restore(field, field.replace(GateState { decision, answers: Some(answers) }));
    read()
}
