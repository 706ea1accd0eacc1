//! Tells the adapter's build where the types are that it declares for C++.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:shared_types={}/src/host/shared_types.rs", env!("CARGO_MANIFEST_DIR"));
}
