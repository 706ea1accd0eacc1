//! Sets `cfg(neon)` for the targets that the NEON kernel can run on.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-check-cfg=cfg(neon)");
    let target = |what| std::env::var(format!("CARGO_CFG_TARGET_{what}")).unwrap_or_default();
    if target("ARCH") == "aarch64"
        && target("ENDIAN") == "little"
        && target("FEATURE").contains("neon")
    {
        println!("cargo:rustc-cfg=neon");
    }
}
