//! What a read that has been past the gate carries with it, through RocksDB and back to our hooks.

use std::cell::Cell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passage {
    /// The gate has not seen this read.
    None,
    /// The gate has let it through, and must not ask or count again.
    Granted,
    /// The same, while the gate is switched off. No memtable's filter is trusted then.
    Doubted,
    /// Like that, and it reads tables even where their filters say no, so that it can prove one wrong.
    Audit,
}

thread_local! {
    static PASSAGE: Cell<Passage> = const { Cell::new(Passage::None) };
}

impl Passage {
    #[inline]
    pub(crate) fn current() -> Self {
        PASSAGE.get()
    }

    #[inline]
    pub(super) fn carry<T>(self, read: impl FnOnce() -> T) -> T {
        struct Restore(Passage);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                PASSAGE.set(self.0);
            }
        }
        let _outer = Restore(PASSAGE.replace(self));
        read()
    }
}
