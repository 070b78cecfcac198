//! Files that state their own outcome, which every configuration must give.

use std::env;
use std::path::Path;

use airloom::backend::{Backend, Native};
use airloom::diag::Diagnostics;
use airloom::route::Report;
use airloom::runtime::Error;

use crate::common::configurations::{CONFIGURATIONS, Configuration};
use crate::common::run_file;
use crate::common::session::Session;
use crate::file::File;
use crate::{Result, assert_same, pin};

pub fn test(path: &Path, file: &File) -> Result<()> {
    let mut texts = CONFIGURATIONS.iter().filter_map(|it| Some((&it.name, as_run_on(file, it)?)));
    let Some((first, text)) = texts.next() else {
        // The interpreter is always there, so only a file that keeps to the native backend can be excused.
        let lacks_native = !Native::IS_AVAILABLE || env::var_os("AIRLOOM_CONFIGURATION").is_some();
        let is_excused = lacks_native && file.dialect.exposes(Native.name());
        return if is_excused { Ok(()) } else { Err("its dialect rules out every configuration".into()) };
    };
    texts.for_each(|(other, other_text)| assert_same(first, &text, other, &other_text));
    pin(path, &text)
}

/// The file as it should read if `configuration` is right. `None` if its dialect rules that out, or it lacks an operation.
fn as_run_on(file: &File, configuration: &Configuration) -> Option<String> {
    let mut report = Report::default();
    let program = configuration.compile_on(&configuration.engine(&file.dialect)?, file.input(), &mut report);
    if program.as_ref().is_err_and(|errors| configuration.is_excused_by(errors)) {
        return None;
    }
    let (comment, mut text) = (file.comment, String::new());
    let diagnostics = match program.map_err(Error::from).and_then(Session::new) {
        Err(errors) => {
            // Blessing would otherwise pin the error, and the requests would never run again.
            assert!(!file.has_requests(), "it has lines to run, but is refused:\n{errors}");
            text += file.source.text();
            errors.to_string()
        }
        Ok(mut session) => {
            let mut has_run = false;
            for line in file.source.text().lines() {
                let request = line.split(" =>").next().unwrap_or(line);
                let outcome = request
                    .trim_start()
                    .strip_prefix(comment)
                    .and_then(|it| run_file::perform(&mut session, it.trim()));
                let has_outcome = line.split_once(comment).is_some_and(|(_, rest)| rest.contains("=>"));
                assert!(
                    outcome.is_some() || !has_outcome,
                    "`{line}` is not run: a request has a line of its own, and starts with `{comment} run:` or `{comment} call:`"
                );
                has_run |= outcome.is_some();
                text += &outcome.map_or(format!("{line}\n"), |outcome| format!("{request} => {outcome}\n"));
            }
            if !has_run {
                text += &format!("{comment} run: => {}\n", run_file::perform(&mut session, "run:").unwrap());
            }
            Diagnostics::from(report.warnings).in_source(&file.source).to_string()
        }
    };
    text.extend(diagnostics.lines().map(|line| format!("{comment}> {line}").trim_end().to_owned() + "\n"));
    Some(text)
}
