//! Generates code from `tables/` into `OUT_DIR`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=tables");
    println!("cargo::rustc-check-cfg=cfg(jit_host)");
    let is = |key: &str, value: &str| env::var(key).is_ok_and(|found| found == value);
    let is_target = is("CARGO_CFG_TARGET_ARCH", "x86_64") || is("CARGO_CFG_TARGET_ARCH", "aarch64");
    if is_target
        && is("CARGO_CFG_TARGET_ENDIAN", "little")
        && is("CARGO_CFG_TARGET_POINTER_WIDTH", "64")
        && is("CARGO_CFG_TARGET_OS", "linux")
        && !is("CARGO_FEATURE_PORTABLE", "1")
    {
        println!("cargo::rustc-cfg=jit_host");
    }
    // Where a call in tail position becomes a jump, which the interpreter's fastest handlers rely on.
    println!("cargo::rustc-check-cfg=cfg(threaded)");
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    if (is("OPT_LEVEL", "2") || is("OPT_LEVEL", "3"))
        && is_target
        && is("CARGO_CFG_TARGET_FAMILY", "unix")
        && env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none()
        && !["opt-level", "instrument", "sanitizer"].iter().any(|flag| flags.contains(flag))
    {
        println!("cargo::rustc-cfg=threaded");
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?);
    let outputs = airloom_tablegen::generate(Path::new("tables")).unwrap_or_else(|mistake| {
        println!("cargo::error={mistake}");
        Vec::new()
    });
    for output in outputs {
        let path = out_dir.join(&output.path);
        fs::create_dir_all(path.parent().unwrap_or(&out_dir))?;
        fs::write(path, output.text)?;
    }
    Ok(())
}
