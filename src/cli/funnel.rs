//! The bytes that Guava hashes for a key that is written as text.

use std::borrow::Cow;

use skipstone_keys::file::quoted;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Funnel {
    /// stringFunnel(UTF_8), or byteArrayFunnel()
    #[value(alias = "bytes")]
    String,
    /// integerFunnel()
    Int,
    /// longFunnel()
    Long,
}

impl Funnel {
    pub(super) fn encode(self, key: &[u8]) -> Result<Cow<'_, [u8]>, String> {
        let text = || str::from_utf8(key.trim_ascii()).unwrap_or_default();
        let (bytes, kind) = match self {
            Self::String => return Ok(key.into()),
            Self::Int => (text().parse().map(|value: i32| value.to_le_bytes().to_vec()), "int"),
            Self::Long => (text().parse().map(|value: i64| value.to_le_bytes().to_vec()), "long"),
        };
        bytes.map(Cow::Owned).map_err(|_| format!("{} is not a Java {kind}", quoted(key)))
    }
}
