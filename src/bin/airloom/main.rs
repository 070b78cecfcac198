//! The command line: hands each command to its module.

mod arguments;
mod assignment;
mod bindings;
mod build;
mod compile;
mod data;
mod docs;
mod files;
mod grants;
mod help;
mod inspect;
mod json;
mod language;
mod os;
mod output;
mod repl;
mod run;
mod wast;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use files::Origin;
use grants::Grants;
use output::Failure;
use run::Running;

fn main() -> ExitCode {
    os::survive_file_size_limit();
    let Arguments { mut command, json } = match Arguments::read() {
        Ok(arguments) => arguments,
        // Help and the version are results too, which must not be lost.
        Err(help) if !help.use_stderr() && !io::stdout().is_terminal() => {
            return output::print(&help.to_string()).map_or_else(Failure::report, |()| 0).into();
        }
        Err(error) => error.exit(),
    };
    output::use_json(json);
    airloom::runtime::use_guard_pages();
    if let Command::Run { file, running: Running { compile, .. }, .. }
    | Command::Check { file, compile, .. }
    | Command::Emit { file, compile, .. }
    | Command::Build { file, compile, .. } = &mut command
    {
        compile.fit_jobs_to(&file.path);
    }
    let outcome = match command {
        Command::Run { file, running, grants, arguments } => {
            run::run(Origin::File(file), &running, &grants, arguments)
        }
        Command::Eval { text, running } => {
            run::run(Origin::Text(text), &running, &Grants::default(), Vec::new())
        }
        Command::Check { file, compile, schema } => {
            inspect::check(&file, &compile, schema.as_deref()).map(|()| 0)
        }
        Command::Emit { file, stage, machine, compile } => {
            inspect::emit(&file, stage, machine.target, &compile).map(|()| 0)
        }
        Command::Build { file, product, compile } => build::run(&file, &product, &compile).map(|()| 0),
        Command::Wast { paths, compile } => wast::run(&paths, &compile),
        Command::Repl { compile, history } => repl::run(&compile, history.as_deref()),
        Command::Completions { shell } => output::print(&Arguments::completions(shell)).map(|()| 0),
        Command::Docs { check } => docs::regenerate(check).map(|()| 0),
    };
    outcome.unwrap_or_else(Failure::report).into()
}
