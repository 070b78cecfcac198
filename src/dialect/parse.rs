//! The file format: one directive a line. A bad line is reported, and the rest is still read.

use super::builder::DialectBuilder;
use super::directive::{Directive, Name, Relation, Rule};
use super::{Dialect, Security};
use crate::diag::{Code, Diagnostic, Span, describe_char};
use crate::route::Policy;

/// What follows a directive's keyword.
#[derive(Clone, Copy)]
enum Form {
    Header,
    List(fn(Name) -> Directive),
    Layer,
    Security,
    Order(Relation),
}

/// Each keyword, its form, and an example of what follows it.
const DIRECTIVES: [(&str, (Form, &str)); 14] = [
    ("dialect", (Form::Header, "Pricing")),
    ("use", (Form::List(Directive::Use), "Arithmetic,Numbers")),
    ("exclude", (Form::List(Directive::Exclude), "Loops")),
    ("backend", (Form::List(Directive::Backend), "native,interpreter")),
    ("enable", (Form::List(Directive::Enable), "BooleanOptimization")),
    ("disable", (Form::List(Directive::Disable), "BooleanOptimization")),
    ("allow", (Form::List(Directive::Allow), "f64.add,f64.mul")),
    ("forbid", (Form::List(Directive::Forbid), "f64.div")),
    ("capability", (Form::List(Directive::Capability), "composition-restricted")),
    ("layer", (Form::Layer, "ssa require")),
    ("security", (Form::Security, "restricted")),
    ("requires", (Form::Order(Relation::Requires), "Loops,Labels")),
    ("before", (Form::Order(Relation::Before), "constants,jumps")),
    ("after", (Form::Order(Relation::After), "jumps,constants")),
];

/// The directives of a file, and what is wrong with its other lines.
pub(super) fn parse(text: &str) -> (DialectBuilder, Vec<Diagnostic>) {
    let (mut builder, mut errors) = (Dialect::builder(""), Vec::new());
    let (mut start, mut is_first) = (0, true);
    for line in text.split('\n') {
        match words(line, start) {
            Ok(words) if words.is_empty() => {}
            words => {
                let is_first = std::mem::take(&mut is_first);
                let read = words.and_then(|words| directive(&mut builder, &words, is_first, &mut errors));
                errors.extend(read.err());
            }
        }
        start += line.len() + 1;
    }
    if is_first {
        errors.push(no_header(Some((0..0).into())));
    }
    (builder, errors)
}

fn no_header(span: Option<Span>) -> Diagnostic {
    Diagnostic::new(Code::Syntax, "a dialect file must start with `dialect NAME`").at(span)
}

/// The names and commas of a line that starts at the offset `base`.
fn words(line: &str, base: usize) -> Result<Vec<Name>, Diagnostic> {
    // Joiners count as parts of identifiers, but here they would only make a known name look unknown.
    let in_name = |c: char| {
        (unicode_ident::is_xid_continue(c) || matches!(c, '.' | '-')) && !matches!(c, '\u{200c}' | '\u{200d}')
    };
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next().filter(|&c| c != '#' && !rest.starts_with("//")) {
        let length = rest.find(|c| !in_name(c)).unwrap_or(rest.len()).max(first.len_utf8());
        let start = base + line.len() - rest.len();
        let word = Name { text: rest[..length].to_owned(), span: Some((start..start + length).into()) };
        if first != ',' && !in_name(first) {
            let (what, hint) = describe_char(first);
            return Err(word.error(Code::Syntax, format!("unexpected {what}")).hint(hint));
        }
        words.push(word);
        rest = rest[length..].trim_start();
    }
    Ok(words)
}

fn choose<T: Copy>(word: &Name, what: &str, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
    let chosen = choices.iter().find(|(spelling, _)| *spelling == word.text);
    chosen.map(|choice| choice.1).ok_or_else(|| word.unknown(what, choices.iter().map(|choice| choice.0)))
}

fn directive(
    builder: &mut DialectBuilder,
    words: &[Name],
    is_first: bool,
    errors: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    let [keyword, rest @ ..] = words else { return Ok(()) };
    let (form, example) = choose(keyword, "directive", &DIRECTIVES)?;
    if is_first && !matches!(form, Form::Header) {
        errors.push(no_header(keyword.span));
    }
    let mut names = arguments(keyword, rest, form)
        .map_err(|error| error.hint(format!("for example, `{} {example}`", keyword.text)))?;
    let directives = &mut builder.directives;
    match form {
        Form::Header if is_first => builder.name = names.remove(0).text,
        Form::Header => return Err(keyword.error(Code::Syntax, "`dialect` must come first, and only once")),
        Form::List(make) => directives.extend(names.into_iter().map(make)),
        Form::Layer => {
            let policy = choose(&names[1], "policy", &Policy::NAMED)?;
            directives.push(Directive::Layer(names.remove(0), policy));
        }
        Form::Security => {
            let levels = [("restricted", Security::Restricted), ("trusted", Security::Trusted)];
            let level = choose(&names[0], "security level", &levels)?;
            directives.push(Directive::Security(level, names[0].span));
        }
        Form::Order(relation) => {
            let rule = |pair: &[Name]| Rule { first: pair[0].clone(), relation, second: pair[1].clone() };
            directives.extend(names.windows(2).map(rule).map(Directive::Order));
        }
    }
    Ok(())
}

/// The names among the words after `keyword`, if their count and the commas between them fit its form.
fn arguments(keyword: &Name, words: &[Name], form: Form) -> Result<Vec<Name>, Diagnostic> {
    let (fewest, most, has_commas) = match form {
        Form::Header | Form::Security => (1, 1, false),
        Form::Layer => (2, 2, false),
        Form::List(_) => (1, usize::MAX, true),
        Form::Order(_) => (2, usize::MAX, true),
    };
    let mut names = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let (is_comma, wants_comma) = (word.text == ",", has_commas && index % 2 == 1);
        let mistake = match (is_comma, wants_comma) {
            _ if names.len() == most => "expected the end of the line",
            (true, true) if index + 1 == words.len() => "expected a name after the comma, on the same line",
            (true, false) => "expected a name",
            (false, true) => "expected a comma before this name",
            (true, true) => continue,
            (false, false) => {
                names.push(word.clone());
                continue;
            }
        };
        return Err(word.error(Code::Syntax, mistake));
    }
    if names.len() < fewest {
        let wanted = if fewest == 1 { "a name" } else { "two names" };
        return Err(keyword.error(Code::Syntax, format!("`{}` needs {wanted}", keyword.text)));
    }
    Ok(names)
}
