//! What the command line accepts.

use std::ffi::OsString;
use std::path::PathBuf;

use airloom::backend::{Backend, Cil, Processor};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::build::Product;
use crate::compile::{Compile, backends};
use crate::files::File;
use crate::grants::Grants;
use crate::help;
use crate::run::Running;

/// A small, fast compiler generated from tables.
#[derive(Parser)]
#[command(name = "airloom", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Write errors, warnings and traps on stderr as JSON, one object a line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Arguments {
    /// Reads the process's arguments. Wist may start with `-`, so the program of `eval` must be told from an option.
    pub fn read() -> Result<Arguments, clap::Error> {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        // A joined `-O0` would pass for a program.
        let mut options = words.iter().take_while(|word| *word != "--");
        if let Some(at) = options.position(|word| word == "-O0" || word == "-O1") {
            let level = words[at].to_string_lossy()[2..].into();
            words.splice(at..=at, ["-O".into(), level]);
        }
        // If every word with a dash is spelled like an option, an unknown one is a mistake, and no program.
        let has_dash = words.iter().filter_map(|word| word.to_str()).any(could_be_negation);
        let parse = |may_start_with_dash| {
            let command = help::with_examples(Arguments::command()).mut_subcommand("eval", |eval| {
                eval.mut_arg("text", |text| text.allow_hyphen_values(may_start_with_dash))
            });
            Arguments::from_arg_matches(&command.try_get_matches_from(&words)?)
        };
        // If a plain word is left over, that is the program, and what was taken for it is a mistyped option.
        parse(has_dash).or_else(|error| match error.get(ContextKind::InvalidArg) {
            Some(ContextValue::String(word))
                if error.kind() == ErrorKind::UnknownArgument && !word.starts_with('-') =>
            {
                parse(false)
            }
            _ => Err(error),
        })
    }

    pub fn completions(shell: clap_complete::Shell) -> String {
        let offer =
            |arg: clap::Arg| if arg.get_id() == "backend" { arg.value_parser(backends()) } else { arg };
        let mut command = Arguments::command().mut_subcommands(|it| it.mut_args(offer));
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, env!("CARGO_BIN_NAME"), &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }
}

/// Whether the word starts with `-`, but is not spelled like an option.
fn could_be_negation(word: &str) -> bool {
    let is_name = |name: &str| name.len() > 2 && name.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let long_name = word.strip_prefix("--").and_then(|rest| rest.split('=').next());
    word.starts_with('-') && word != "-O" && !long_name.is_some_and(is_name)
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a program, run it and print its result
    Run {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        running: Running,
        #[command(flatten)]
        grants: Grants,
        /// The arguments of a WASI program, or of an exported `main`
        #[arg(last = true, value_name = "ARGS")]
        arguments: Vec<OsString>,
    },
    /// Run Wist that is given as an argument, and print its result
    Eval {
        /// The program
        #[arg(value_name = "WIST SOURCE")]
        text: OsString,
        #[command(flatten)]
        running: Running,
    },
    /// Check a program or a dialect file, without running anything
    Check {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        compile: Compile,
        /// Take the inputs of Wist from this JSON Schema
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
    },
    /// Print a program at one stage of its compilation
    Emit {
        #[command(flatten)]
        file: File,
        /// The stage to print
        #[arg(long)]
        stage: Stage,
        #[command(flatten)]
        machine: Machine,
        #[command(flatten)]
        compile: Compile,
    },
    /// Compile a program to an executable, an object file or a .NET assembly
    Build {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        product: Product,
        #[command(flatten)]
        compile: Compile,
    },
    /// Run scripts of the WebAssembly test suite, and count their assertions
    Wast {
        /// The scripts
        #[arg(value_name = "FILE", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        compile: Compile,
    },
    /// Run Wist an entry at a time, keeping variables and functions
    Repl {
        #[command(flatten)]
        compile: Compile,
        /// Keep the history of entries in this file, for later sessions
        #[arg(long, value_name = "FILE")]
        history: Option<PathBuf>,
    },
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Regenerate docs/reference from the tables
    Docs {
        /// Write nothing, and fail if a page is stale
        #[arg(long)]
        check: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stage {
    /// AIR, after the dialect's passes
    Air,
    /// SSA, optimized unless -O0 is given
    Ssa,
    /// Machine instructions over virtual registers
    Mir,
    /// The native backend's code, disassembled, or with --target cil the IL
    Asm,
    /// The control-flow graphs of the SSA, for Graphviz
    Dot,
}

#[derive(Args)]
pub struct Machine {
    /// The processor to generate code for, or cil for .NET [default: this host's processor]
    #[arg(long, value_parser = platforms(), default_value = Processor::HOST.name(), hide_default_value = true)]
    pub target: Platform,
}

/// What code is generated for.
#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    Processor(Processor),
    Cil,
}

fn platforms() -> impl TypedValueParser<Value = Platform> {
    let named = |name: String| {
        Processor::ALL.iter().copied().find(|it| it.name() == name).map_or(Platform::Cil, Platform::Processor)
    };
    PossibleValuesParser::new(Processor::ALL.iter().map(|it| it.name()).chain([Cil::default().name()]))
        .map(named)
}
