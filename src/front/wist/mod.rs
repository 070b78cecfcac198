//! Wist, the source language: text ► syntax tree ► types ► AIR. `docs/wist.md` describes the language.
//!
//! ```
//! use airloom::catalog::Type;
//! use airloom::diag::Source;
//! use airloom::dialect::Dialect;
//! use airloom::front::wist::{self, Environment, HostInput};
//!
//! let (dialect, inputs) = (Dialect::default(), [HostInput::new("price", Type::F64)]);
//! let environment = Environment::new(&dialect).inputs(&inputs);
//! let lowered = wist::lower(&Source::new("rule", "price > 100"), &environment)?;
//! assert_eq!(lowered.result, Some(Type::Bool.into()));
//! # Ok::<(), airloom::diag::Diagnostics>(())
//! ```

mod assigned;
mod ast;
mod check;
pub(crate) mod data;
#[cfg(feature = "json")]
pub(crate) mod demands;
mod host;
mod language;
mod lexer;
mod lower;
mod parser;
mod rows;
mod scope;

use rustc_hash::FxHashSet;

use self::ast::{Ast, Node, Syntax, slice};
use self::data::Accessor;
pub use self::data::{ListType, Payload, RecordType};
pub(crate) use self::host::is_foreign;
pub use self::host::{CallStyle, HostInput, HostSignature, ValueType};
use self::language::Language;
use self::scope::Scope;
use crate::Limits;
use crate::air::Module;
use crate::diag::{Code, Diagnostic, Diagnostics, Source, Span};
use crate::dialect::Dialect;

/// Each stage stops after this many, since a hint can cost a pass over all names.
const MOST_ERRORS: usize = 50;
const NO_DOT_NET: &str =
    ".NET interop is not supported; use a built-in function, or have the host register one";
pub(crate) const NO_NULL: &str =
    "`has(x)` tells whether `x` is there and not null, and `x ?? 0` gives it a fallback";
const TO_COMPARE: &str = "to compare, write `==`";

/// Everything outside its text that a program's meaning depends on.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    language: Language<'a>,
    inputs: &'a [HostInput],
    functions: &'a [HostSignature],
    result: Option<&'a ValueType>,
    limits: Limits,
    keeps_variables: bool,
    shadowing: Shadowing,
}

/// When a `let` may take the name of a mutable input, where it could be a mistake for an assignment.
#[derive(Clone, Copy)]
enum Shadowing {
    /// Never: the host reads what is assigned.
    Refused,
    /// If the variable is read, and the `let` is a function's or stands outside every branch and loop.
    Plain,
    /// The inputs are variables of earlier entries. Only a `let` in a branch or loop must be read.
    Redeclares,
}

crate::base::opaque_debug!(Environment<'a>);

impl<'a> Environment<'a> {
    /// The language of `dialect`, with nothing from the host.
    pub fn new(dialect: &'a Dialect) -> Environment<'a> {
        Environment {
            language: Language::of(dialect),
            inputs: &[],
            functions: &[],
            result: None,
            limits: Limits::default(),
            keeps_variables: false,
            shadowing: Shadowing::Plain,
        }
    }

    /// Sets the host's inputs. They become the module's bindings, in this order, used or not.
    pub fn inputs(self, inputs: &'a [HostInput]) -> Self {
        Environment { inputs, ..self }
    }

    /// Sets the host's functions. Those that the program calls become imports.
    pub fn functions(self, functions: &'a [HostSignature]) -> Self {
        Environment { functions, ..self }
    }

    /// Requires a result of this type, converted as for a `let` that names the type.
    pub fn result(self, result: &'a ValueType) -> Self {
        Environment { result: Some(result), ..self }
    }

    /// Sets the bounds on the text.
    pub fn limits(self, limits: Limits) -> Self {
        Environment { limits, ..self }
    }

    /// Makes the program hand back its top-level variables; see [`Lowered::kept`].
    pub fn keep_variables(self) -> Self {
        Environment { keeps_variables: true, shadowing: Shadowing::Redeclares, ..self }
    }

    /// Refuses every `let` that takes the name of a mutable input.
    pub(crate) fn protect_inputs(self) -> Self {
        Environment { shadowing: Shadowing::Refused, ..self }
    }
}

/// A program as AIR, and what was learnt about it on the way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// Its code, with the position of each instruction in the source.
    pub module: Module,
    /// The type of its result; `None` if it yields null.
    pub result: Option<ValueType>,
    /// What is odd about it, though not wrong.
    pub warnings: Diagnostics,
    /// The indices of the inputs that it reads or assigns to, in order.
    pub used_inputs: Vec<usize>,
    /// For each host function that the module imports, in order, its index.
    pub imports: Vec<usize>,
    /// Under [`Environment::keep_variables`], the top-level variables that surely have a value at the end. Each has a
    /// further binding after those of the inputs, which the program sets as it ends.
    pub kept: Vec<HostInput>,
    /// Under [`Environment::keep_variables`], the name of each function that it defines, and the span of its text.
    pub definitions: Vec<(String, Span)>,
    /// Its imports after those of `imports`, by which it looks into records and lists.
    pub(crate) accessors: Vec<Accessor>,
}

/// Checks a program and lowers it to AIR.
pub fn lower(source: &Source, environment: &Environment) -> Result<Lowered, Diagnostics> {
    environment.inputs.iter().try_for_each(HostInput::check)?;
    let (ast, mut diagnostics) = parse(source, environment)?;
    let checked = check::program(source.text(), &ast, environment, &mut diagnostics);
    if diagnostics.iter().any(|diagnostic| !diagnostic.code.is_warning()) {
        return Err(report(diagnostics, source));
    }
    let lowered = lower::program(source.text(), &ast, &checked, environment, &mut diagnostics);
    let diagnostics = report(diagnostics, source);
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(Lowered { warnings: diagnostics, ..lowered }) }
}

/// The names that a program uses without declaring them, in the order of their first use: the inputs that it needs.
/// Only its syntax is checked, so the environment's inputs and functions do not matter.
pub fn free_variables(source: &Source, environment: &Environment) -> Result<Vec<String>, Diagnostics> {
    let (ast, text) = (parse_flawless(source, environment)?, source.text());
    let mut uses = Vec::new();
    let functions = ast.functions.iter().map(|function| (&function.params[..], &function.body));
    for (params, body) in functions.chain([(&[][..], &ast.main)]) {
        let mut scope = Scope::default();
        for param in params {
            scope.declare(slice(text, param.name), ());
        }
        for &Node { syntax, span } in body {
            match syntax {
                Syntax::Each(function) => {
                    scope.open();
                    if function.is_some() {
                        scope.declare(slice(text, span), ());
                    }
                }
                Syntax::EndEach(_) => scope.close(),
                Syntax::Let(_) => scope.declare(slice(text, span), ()),
                Syntax::Name | Syntax::Assign if !scope.contains(slice(text, span)) => uses.push(span),
                _ => {}
            }
        }
    }
    uses.sort_by_key(|span| span.start);
    let (names, mut seen) = (uses.into_iter().map(|span| slice(text, span)), FxHashSet::default());
    Ok(names.filter(|name| seen.insert(*name)).map(str::to_owned).collect())
}

/// Whether more lines could complete the text: it ends inside parentheses, a comment or a statement.
pub fn is_unfinished(source: &Source, environment: &Environment) -> bool {
    environment.limits.check_source(source.text().len()).is_ok()
        && parser::is_unfinished(source.text(), environment.language, environment.limits.nesting)
}

/// The tree, and the errors that did not keep the parser from building it.
fn parse(source: &Source, environment: &Environment) -> Result<(Ast, Vec<Diagnostic>), Diagnostics> {
    environment.limits.check_source(source.text().len())?;
    match parser::parse(source.text(), environment.language, environment.limits.nesting) {
        (Some(ast), errors) => Ok((ast, errors)),
        (None, errors) => Err(report(errors, source)),
    }
}

/// The tree of a text in which the parser finds no error at all.
fn parse_flawless(source: &Source, environment: &Environment) -> Result<Ast, Diagnostics> {
    let (ast, errors) = parse(source, environment)?;
    if errors.is_empty() { Ok(ast) } else { Err(report(errors, source)) }
}

fn report(mut diagnostics: Vec<Diagnostic>, source: &Source) -> Diagnostics {
    // `x += 1` names `x` twice in the tree, and must not give each error twice.
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.map(|span| span.start));
    diagnostics.dedup_by(|a, b| a.span.is_some() && (a.span, a.code) == (b.span, b.code));
    Diagnostics::from(diagnostics).in_source(source)
}

/// Whether a name before or after a `.` is spelled as those of .NET are, like `Math.PI`.
fn looks_like_dot_net(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

#[cold]
fn error(code: Code, message: impl Into<String>, span: Span, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::new(code, message).at(span).hint(hint.into())
}

#[cold]
fn assignment_as_condition(span: Span) -> Diagnostic {
    error(Code::Misleading, "an assignment cannot be a condition", span, TO_COMPARE)
}
