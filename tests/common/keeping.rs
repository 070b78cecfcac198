//! The CIL backend, which also leaves each assembly that it runs in the folder `AIRLOOM_CIL_KEEP`, for `peverify`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs};

use airloom::air::Verified;
use airloom::backend::{Backend, Cil, Image, Options};
use airloom::catalog::Capabilities;
use airloom::diag::Diagnostic;
use airloom::runtime::Executable;

#[derive(Default)]
pub struct Keeping(Cil);

/// Saves it under a name that its bytes decide, so that each is there once.
pub fn keep(assembly: &[u8]) {
    let Some(folder) = env::var_os("AIRLOOM_CIL_KEEP") else { return };
    let mut hasher = DefaultHasher::new();
    assembly.hash(&mut hasher);
    let path = Path::new(&folder).join(format!("{:016x}.dll", hasher.finish()));
    if !path.exists() {
        fs::write(path, assembly).unwrap();
    }
}

// SAFETY: the executable is the one that `Cil` makes of the module.
unsafe impl Backend for Keeping {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        if env::var_os("AIRLOOM_CIL_KEEP").is_some() {
            Cil::hosted_assemblies(&module, options)?.iter().map(Image::bytes).for_each(keep);
        }
        self.0.translate(module, options)
    }
}
