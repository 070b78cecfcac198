//! The lines of a run file that say what to run: `run: NAME=VALUE…` and `call: FUNCTION VALUE…`.

use airloom::catalog::Constant;
use airloom::runtime::Value;

use super::session::Session;
use super::values::parse;

/// Carries out a request, which is the text of its comment up to `=>`. `None` if it is no request.
pub fn perform(session: &mut Session, request: &str) -> Option<String> {
    let (verb, rest) = request.split_once(':')?;
    let mut words = rest.split_whitespace();
    match verb {
        "run" => Some(run(session, words)),
        "call" => {
            let name = words.next().expect("`call:` names a function");
            let found = session.functions().find(|function| function.0 == name);
            let func = found.unwrap_or_else(|| panic!("there is no function `{name}`")).1;
            let types = session.store.signature(func).unwrap().params();
            assert_eq!(words.clone().count(), types.len(), "the number of arguments in `{request}`");
            let arguments: Vec<_> = types.iter().zip(words).map(|(&ty, word)| parse(ty, word)).collect();
            Some(session.call(func, &arguments).to_string())
        }
        _ => None,
    }
}

/// Runs the top-level program. Gives its outcome, and each binding that it changed. The others start as zero.
fn run<'a>(session: &mut Session, settings: impl Iterator<Item = &'a str>) -> String {
    let program = session.program.clone();
    let declared: Vec<_> = program.declarations().bindings().collect();
    let mut before: Vec<Value> = declared.iter().map(|&(_, ty)| Constant::zero(ty).into()).collect();
    for setting in settings {
        let (name, text) = setting
            .split_once('=')
            .unwrap_or_else(|| panic!("`{setting}` is not NAME=VALUE; an outcome follows `=>`"));
        let index = declared.iter().position(|binding| binding.0 == name);
        let index = index.unwrap_or_else(|| panic!("there is no binding `{name}`"));
        before[index] = parse(declared[index].1, text);
    }
    let mut after = before.clone();
    let mut report = session.run(&mut after).to_string();
    for ((name, _), (before, after)) in declared.iter().zip(before.iter().zip(&after)) {
        if !before.agrees_with(after) {
            report += &format!("; {name}={after}");
        }
    }
    report
}
