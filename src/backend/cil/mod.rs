//! The backend called `cil`, which makes .NET assemblies. It uses only what a backend of another crate can.
//!
//! `compile` adds a program's methods to the library of `tables/cil`, `write` makes a file of what they reach, and `run` has
//! an installed runtime call it.

mod assembly;
mod casing;
mod compile;
mod il;
mod listing;
#[allow(unsafe_code)]
mod run;
mod support;
mod write;

use std::path::{Path, PathBuf};

use self::assembly::Assembly;
use self::compile::{Compiler, Hosted, Instance, identifier};
use crate::Limits;
use crate::air::Verified;
use crate::backend::{Backend, Build, Image, Options};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic};
use crate::runtime::Executable;

const NAME: &str = "cil";

/// The backend called `cil`: .NET assemblies, written to a file or run by an installed `dotnet` or `mono`.
///
/// ```
/// use airloom::backend::Cil;
/// use airloom::engine::{Engine, Input};
///
/// let build = Engine::default().build(Input::air("push i32 42".into()))?;
/// let assembly = build.write(&Cil::named("Answer"))?;
/// assert!(assembly.bytes().starts_with(b"MZ"));
/// # Ok::<(), airloom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cil {
    /// The name of the assembly that it writes, and the namespace of its classes. .NET looks for it in `NAME.dll`.
    pub name: String,
    /// The command that runs programs. The default is the one that `AIRLOOM_CIL_RUNTIME` names, or else `dotnet` or `mono`.
    pub runtime: Option<PathBuf>,
}

impl Default for Cil {
    fn default() -> Cil {
        Cil::named("Rule")
    }
}

impl Cil {
    /// Whether a row says how .NET holds the type.
    #[cfg(feature = "cli")]
    pub(super) fn holds(ty: crate::catalog::Type) -> bool {
        support::holds(ty)
    }

    /// What `dotnet` needs in a file at [`Cil::configuration_path`] to run an assembly.
    pub const CONFIGURATION: &str = r#"{
  "runtimeOptions": {
    "framework": { "name": "Microsoft.NETCore.App", "version": "6.0.0" },
    "rollForward": "LatestMajor",
    "configProperties": { "System.Globalization.Invariant": true }
  }
}
"#;

    /// One that writes an assembly of this name.
    pub fn named(name: &str) -> Cil {
        Cil { name: name.to_owned(), runtime: None }
    }

    /// Where `dotnet` looks for the configuration of an assembly.
    pub fn configuration_path(assembly: &Path) -> PathBuf {
        assembly.with_extension("runtimeconfig.json")
    }

    /// The IL of a module's functions, and of the helpers that they call.
    pub fn listing(module: &Verified) -> Result<String, Diagnostic> {
        let compiler = Compiler::new(module, Assembly::new("", ""), Limits::default(), Instance::Own)?;
        Ok(listing::Listing(&compiler.finish(None)).to_string())
    }

    /// The assemblies that run a module for [`Backend::translate`], for a verifier to look at: the server, which is the same
    /// for all, and the module's own.
    pub fn hosted_assemblies(module: &Verified, options: &Options) -> Result<[Image; 2], Diagnostic> {
        Ok([run::server_assembly()?, Cil::hosted(module, options)?.0].map(Image::new))
    }

    fn hosted(module: &Verified, options: &Options) -> Result<(Vec<u8>, Hosted), Diagnostic> {
        let compiler =
            Compiler::new(module, Assembly::new("Hosted", "Hosted"), options.limits, Instance::Remote)?;
        let (assembly, hosted) = compiler.into_hosted();
        Ok((write::bytes(&assembly)?, hosted))
    }
}

#[allow(unsafe_code)]
// SAFETY: the executable runs the assembly that was compiled from the module.
unsafe impl Backend for Cil {
    fn name(&self) -> &'static str {
        NAME
    }

    fn capabilities(&self) -> Capabilities {
        support::capabilities()
    }

    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        let (assembly, hosted) = Cil::hosted(&module, options)?;
        let runtime = run::find_runtime(self.runtime.as_deref())?;
        Ok(Box::new(run::Remote::new(runtime, assembly, hosted, module.module().declarations())))
    }

    fn write(&self, build: Build) -> Result<Image, Diagnostic> {
        let is_unfit = |c: char| c.is_control() || matches!(c, '/' | '\\' | ':');
        if self.name.trim().is_empty() || self.name.contains(is_unfit) {
            let message = format!("{:?} cannot name an assembly", self.name);
            return Err(Diagnostic::new(Code::SymbolName, message));
        }
        support::check_self_contained(build.module().module())?;
        let namespace = Vec::from_iter(self.name.split('.').map(identifier)).join(".");
        let assembly = Assembly::new(&self.name, &namespace);
        let compiler = Compiler::new(build.module(), assembly, build.options().limits, Instance::Own)?;
        write::bytes(&compiler.into_file(&build)?).map(Image::new)
    }
}
