//! The command line: hands each command to its module.

mod arguments;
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
mod os;
mod output;
mod repl;
mod run;
mod wast;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use arguments::{Arguments, Command, Language};
use files::Contents;
use grants::Grants;
use output::Failure;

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
    if let Command::Run { file, compile, .. }
    | Command::Check { file, compile, .. }
    | Command::Emit { file, compile, .. }
    | Command::Build { file, compile, .. } = &mut command
    {
        compile.fit_jobs_to(&file.path);
    }
    let outcome = match command {
        Command::Run { file, compile, data, stats, grants, arguments } if data.is_given() => {
            match grants.is_empty() && arguments.is_empty() {
                true => {
                    let read = |limits: &_| files::read(&file.path, limits)?.into_wist(file.language);
                    data.run(read, Some(&file.path), &compile, stats)
                }
                false => Err(Failure::Usage("a rule on JSON takes no arguments, --dir or --env".to_owned())),
            }
        }
        Command::Run { file, compile, stats, grants, arguments, .. } => {
            let arguments = [file.path.clone().into_os_string()].into_iter().chain(arguments).collect();
            run::run(
                |limits| files::read(&file.path, limits),
                file.language,
                &compile,
                stats,
                &grants,
                arguments,
            )
        }
        Command::Eval { text, compile, data, stats } => {
            let contents = Contents { name: "<eval>".to_owned(), bytes: text.into_encoded_bytes() };
            let arguments = vec![contents.name.clone().into()];
            match data.is_given() {
                true => data.run(|_| contents.text(), None, &compile, stats),
                false => run::run(
                    |_| Ok(contents),
                    Some(Language::Wist),
                    &compile,
                    stats,
                    &Grants::default(),
                    arguments,
                ),
            }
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
