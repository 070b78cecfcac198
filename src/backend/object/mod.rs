//! Output ahead of time: ELF and COFF objects, and executables. It works on any host, and only an executable that uses
//! C needs another tool.
//!
//! ```
//! use airloom::backend::object::{Abi, Format, Output};
//! use airloom::engine::{Engine, Input};
//!
//! let input = Input::air("export fn one() -> i32 {\n push i32 1\n}".into());
//! let image = Engine::default().build(input)?.link(Output::Object(Format::Elf, Abi::SysV))?;
//! assert!(image.bytes().starts_with(b"\x7fELF"));
//! # Ok::<(), airloom::diag::Diagnostics>(())
//! ```

mod annex;
#[cfg(feature = "cli")]
pub(super) mod coverage;
mod elf_file;
mod executable;
mod features;
mod from_mir;
mod image;
#[cfg(jit_host)]
pub(super) mod in_memory;
mod initialize;
mod layout;
mod lines;
mod linker;
mod needs;
mod program;
mod reach;
mod relocatable;
mod rows;
mod runtime;
mod source_map;
mod stack_maps;
mod system_linker;
mod unit;
mod unwind;

use std::path::PathBuf;

use unit::Scope;

pub use super::Image;
use super::{Backend, Build, Native, Options, Processor};
use crate::air::{Declarations, FunctionId, Linkage, PROCESS_ENTRY};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::dialect::NATIVE;
use crate::mir;

/// What the `backends` of a row call this one.
const NAME: &str = "object";

/// What code ahead of time may hold.
pub(super) fn capabilities() -> Capabilities {
    Capabilities::of_backend(NAME).with_wide_types()
}

fn function_named(decls: &Declarations, name: &str, linkage: Linkage) -> Option<FunctionId> {
    decls.functions.entries().find(|(_, it)| it.name == name && it.linkage == linkage).map(|(id, _)| id)
}

const DEFAULT_PREFIX: &str = "airloom";

/// What to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// An executable for Linux. If the program uses C, the C compiler `$CC` or `cc` links it. Any other is static, and
    /// needs no linker.
    Executable,
    /// An object file for a linker, with the convention by which it and C call each other.
    Object(Format, Abi),
}

/// The format of an object file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// ELF, as on Linux.
    Elf,
    /// COFF, as on Windows.
    Coff,
}

/// A calling convention of C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// That of Linux: System V on x86-64, and AAPCS64 on AArch64.
    SysV,
    /// Microsoft's for x86-64, as on Windows.
    Win64,
}

/// What to make, and how. An [`Output`] becomes one with the defaults.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The kind of file.
    pub output: Output,
    /// What the code runs on; by default, the host's kind of processor.
    pub processor: Processor,
    /// The import or export `void name(int kind, int source_offset)` that traps call. It must not return.
    pub trap_handler: Option<String>,
    /// Whether an object lists where each call keeps the `ref` values that live across it.
    pub stack_maps: bool,
    /// How the symbols start that the program does not name itself, such as `airloom_program`.
    pub prefix: String,
    /// Whether the code may use this processor's optional features. Without them, it runs on every one of its kind.
    pub host_features: bool,
    /// In place of the host's, the features or levels that it may use, such as `bmi2` or `x86-64-v3`.
    pub features: Vec<String>,
    /// The libraries of an executable that uses C, named as for `cc -l`. It always gets the maths library.
    pub libraries: Vec<String>,
    /// Where the linker looks for those first.
    pub library_folders: Vec<PathBuf>,
}

impl From<Output> for Target {
    fn from(output: Output) -> Target {
        Target {
            output,
            processor: Processor::HOST,
            trap_handler: None,
            stack_maps: false,
            prefix: DEFAULT_PREFIX.to_owned(),
            host_features: false,
            features: Vec::new(),
            libraries: Vec::new(),
            library_folders: Vec::new(),
        }
    }
}

impl Target {
    fn is_executable(&self) -> bool {
        self.output == Output::Executable
    }

    fn is_for_windows(&self) -> bool {
        matches!(self.output, Output::Object(Format::Coff, _))
    }

    /// Whether the C library of the format's system has the code's convention.
    fn has_system_abi(&self) -> bool {
        !matches!(
            self.output,
            Output::Object(Format::Elf, Abi::Win64) | Output::Object(Format::Coff, Abi::SysV)
        )
    }

    /// A prefix is for objects that are linked together, and COFF's linkers refuse a second weak definition.
    fn has_weak_main(&self) -> bool {
        self.prefix == DEFAULT_PREFIX || !self.is_for_windows()
    }

    fn binding_symbol(&self, binding: &str) -> String {
        format!("{}_binding_{binding}", self.prefix)
    }

    fn abi(&self) -> Result<mir::AbiId, Diagnostic> {
        let target = self.processor.isa().target;
        match self.output {
            Output::Executable | Output::Object(_, Abi::SysV) => Ok(target.host_abi),
            Output::Object(_, Abi::Win64) => {
                target.abi_named("win64").ok_or_else(|| self.lacks("the convention win64"))
            }
        }
    }

    fn lacks(&self, what: &str) -> Diagnostic {
        Diagnostic::new(Code::Unsupported, format!("the target {} does not have {what}", self.processor))
    }

    /// Refuses what the processor or the kind of file cannot have.
    fn check(&self) -> Result<(), Diagnostic> {
        let has_libraries = !self.libraries.is_empty() || !self.library_folders.is_empty();
        if self.is_for_windows() && self.processor.isa().files.windows_unwind_info.is_none() {
            return Err(self.lacks("COFF objects"));
        } else if self.host_features && self.processor != Processor::HOST {
            return Err(self.lacks("the features of this host's processor"));
        } else if has_libraries && !self.is_executable() {
            let message = "an object takes no libraries; give them to its linker";
            return Err(Diagnostic::new(Code::Argument, message));
        }
        self.libraries.iter().try_for_each(|name| system_linker::check_library(name))?;
        self.abi().map(drop)
    }
}

/// An [`Output`], once it is known whether an executable uses C.
#[derive(Clone, Copy, PartialEq)]
enum Product {
    /// An executable that needs neither a linker nor C.
    Static,
    /// An executable that the system's linker makes of an object.
    Linked,
    Object,
}

impl Product {
    /// Who sees a symbol of the program.
    fn scope(self, name: &str, linkage: Linkage) -> Scope {
        match self {
            _ if linkage == Linkage::Private => Scope::Local,
            Product::Static => Scope::Local,
            // C and the runtime start the process by these names.
            Product::Linked if [PROCESS_ENTRY, runtime::START].contains(&name) => Scope::Local,
            Product::Linked | Product::Object => Scope::Global,
        }
    }
}

#[allow(unsafe_code)]
// SAFETY: it makes no executable in this process.
unsafe impl Backend for Target {
    /// A dialect that exposes native code exposes it in files too.
    fn name(&self) -> &'static str {
        NATIVE
    }

    /// What a file cannot hold is refused by `write`, which can say what it lacks.
    fn capabilities(&self) -> Capabilities {
        let mut operations = Native.capabilities();
        operations.extend(&capabilities());
        operations
    }

    fn write(&self, build: Build) -> Result<Image, Diagnostic> {
        self.check()?;
        let (unit, product) = program::link(build, self)?;
        image::encode(unit, self, product)
    }
}

impl Build {
    /// Compiles the program to native code. The same input gives the same bytes.
    pub fn link(self, target: impl Into<Target>) -> Result<Image, Diagnostics> {
        self.write(&target.into())
    }
}

/// Makes a file of a module of machine instructions, for the processor that they belong to. An executable is static. It calls
/// `_start` with the address of the argument count that Linux gave it, and exits with the `int` that this returns.
pub fn link_mir(module: &mir::Module, target: impl Into<Target>) -> Result<Image, Diagnostics> {
    let mut target = target.into();
    target.processor = from_mir::processor_of(module).unwrap_or(target.processor);
    target.check()?;
    // Its instructions are chosen already, but a name that means nothing is still a mistake.
    features::chosen(&target, &Options::default())?;
    let product = if target.is_executable() { Product::Static } else { Product::Object };
    Ok(image::encode(from_mir::link(module, &target, product)?, &target, product)?)
}
