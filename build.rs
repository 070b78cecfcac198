//! Generates code from `tables/` into `OUT_DIR`, and tells the crate what its target allows.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=tables");
    for (name, is_set) in [("jit_host", is_jit_host()), ("threaded", has_tail_jumps())] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_set {
            println!("cargo::rustc-cfg={name}");
        }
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

fn is(variable: &str, value: &str) -> bool {
    env::var(variable).is_ok_and(|found| found == value)
}

fn is_known_processor() -> bool {
    is("CARGO_CFG_TARGET_ARCH", "x86_64") || is("CARGO_CFG_TARGET_ARCH", "aarch64")
}

/// Whether the crate can run the machine code that it makes.
fn is_jit_host() -> bool {
    is_known_processor()
        && is("CARGO_CFG_TARGET_ENDIAN", "little")
        && is("CARGO_CFG_TARGET_POINTER_WIDTH", "64")
        && is("CARGO_CFG_TARGET_OS", "linux")
        && !is("CARGO_FEATURE_PORTABLE", "1")
}

/// Whether a call in tail position becomes a jump, which the interpreter's fastest handlers rely on.
fn has_tail_jumps() -> bool {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    (is("OPT_LEVEL", "2") || is("OPT_LEVEL", "3"))
        && is_known_processor()
        && is("CARGO_CFG_TARGET_FAMILY", "unix")
        && env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none()
        && !["opt-level", "instrument", "sanitizer"].iter().any(|flag| flags.contains(flag))
}
