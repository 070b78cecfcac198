//! Names and types: gives each node of the tree its meaning, or reports why it has none.
//!
//! A function's result is inferred. Callees are checked before their callers, and within a cycle a function is
//! checked again whenever what is known about one of its callees grows. A program that turns out to have
//! [integers that may round](tolerance) is checked once more, with floats in their place.

mod annotations;
mod body;
mod calls;
mod commas;
mod comparisons;
mod control;
mod decimals;
mod integers;
mod lists;
mod nature;
mod operations;
mod records;
mod tolerance;
mod types;
mod variables;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use self::body::Checker;
pub(super) use self::lists::{Fold, Item, List};
use self::nature::Nature;
pub(super) use self::records::{Presence, Unwrapping};
use self::tolerance::{Place, Uses, tolerant_places};
pub(super) use self::types::Kind;
use super::ast::{Ast, Function, Node, Syntax, slice};
use super::data::Accessor;
use super::rows::{Form, NUMBERS};
use super::{Environment, MOST_ERRORS, NO_DOT_NET, error};
use crate::base::{BlockId, Flow};
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic, Span, did_you_mean};

/// How often one function may be checked; this keeps inference linear.
const MOST_ROUNDS: u32 = 32;

/// What a node does, beyond what its syntax says.
#[derive(Clone, Copy, Default)]
pub(super) enum Meaning {
    #[default]
    Plain,
    Constant(Constant),
    Local(u32),
    Input(u32),
    /// Applies the form this many times.
    Form(&'static Form, u32),
    /// Applies the form to integers that are held as floats, among which there is no -0.
    IntegerForm(&'static Form),
    /// Puts this constant in the place of its two operands.
    Folded(Constant),
    /// Applies `min` or the like to floats. `candidates` of its operands are an [`After::Candidate`].
    Choice {
        form: &'static Form,
        times: u32,
        candidates: u32,
        /// Whether it traps if it chooses one that has been rounded.
        is_exact: bool,
    },
    /// Adds or subtracts an f32 and a literal, both as f64, so that they cancel if they compare as equal.
    Cancelling {
        form: &'static Form,
        is_literal_first: bool,
    },
    /// Compares an i64 with an f64 exactly, by applying this form for f64 to their difference and zero.
    MixedComparison {
        form: &'static Form,
        is_float_first: bool,
    },
    Function(u32),
    Host(u32),
    /// For a label or `goto`, the label's number; and for any jump, how many waiting operands it leaves behind.
    Jump {
        label: u32,
        abandons: u32,
    },
    /// On `LoopStep`: the condition is `true` as written.
    Endless,
    /// It is a part of a later node's constant, and has no code.
    Absorbed,
    /// An index into [`Body::data`].
    Data(u32),
}

/// What a node does with a record, a list or a value that may be missing.
#[derive(Clone)]
pub(super) enum Data {
    Read(Accessor),
    /// Gives a list of these constants, each of that type.
    Written(Type, Vec<Item>),
    Length(List),
    Element(List),
    /// Starts going over a list, with each element in this local.
    Each(Fold, u32),
    EndEach,
    /// Goes over a list and takes its elements as they are, which have this type.
    Fold(Fold, Type),
    Has(Presence),
    /// Opens a part that is skipped if the value is missing.
    Present(Presence, Unwrapping),
    /// Ends a fallback that cannot be reached, and whose value does not fit.
    Unreached,
}

/// What becomes of a node's value before it is used.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum After {
    #[default]
    Keep,
    Drop,
    /// As the function that is named after the second type.
    Convert(Type, Type),
    /// From an integer to a float, which traps if it would round.
    ConvertExactly(Type, Type),
    /// From an integer to a float, for a [`Meaning::Choice`] that needs the integer too.
    Candidate(Type, Type),
    /// From an integer, however it is held, to a decimal.
    Widen(Type),
    /// To a narrower type. For an integer, it traps on a fraction.
    Narrow(Type, Type),
}

/// The outcome of checking one function, or the top level.
#[derive(Default)]
pub(super) struct Body<'a> {
    /// One per node.
    pub meanings: Vec<(Meaning, After)>,
    pub data: Vec<Data>,
    /// Parameters come first, and those that only the compiler uses have no name.
    pub locals: Vec<(&'a str, Kind<'a>)>,
    /// The local that each name means at the end.
    pub scope: FxHashMap<&'a str, u32>,
    pub labels: Vec<&'a str>,
    /// If the host keeps variables, whether each local has its type from the integers that it holds.
    pub integers: Vec<bool>,
    pub result: Kind<'a>,
    nature: Nature,
    /// Whether it may assign to an input or call a host function that is not pure.
    has_effects: bool,
    uses: Uses,
    diagnostics: Vec<Diagnostic>,
}

pub(super) struct Checked<'a> {
    pub main: Body<'a>,
    pub functions: Vec<Body<'a>>,
}

/// What callers know about a function.
struct Summary<'a> {
    index: u32,
    params: Vec<(&'a str, Kind<'a>)>,
    declared: Option<Kind<'a>>,
    result: Kind<'a>,
    nature: Nature,
    has_effects: bool,
}

/// What every body can see.
struct Globals<'a> {
    text: &'a str,
    /// The string literals.
    #[cfg(feature = "dates")]
    strings: &'a [String],
    environment: &'a Environment<'a>,
    inputs: FxHashMap<&'a str, u32>,
    function_ids: FxHashMap<&'a str, u32>,
    functions: Vec<Summary<'a>>,
    /// The inputs that a function reads or assigns. Known once the functions are checked.
    inputs_of_functions: FxHashSet<u32>,
    /// These hold floats, though they are given only integers.
    tolerant: FxHashSet<Place>,
    /// By receiver and name. Made at the first call, so that a formula without one pays nothing for the host's list.
    hosts: OnceCell<FxHashMap<(Option<Kind<'a>>, &'a str), u32>>,
    /// Made when the text first names a type that may be the host's.
    host_types: OnceCell<Vec<(&'a str, Kind<'a>)>>,
}

pub(super) fn program<'a>(
    text: &'a str,
    ast: &'a Ast,
    environment: &'a Environment<'a>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Checked<'a> {
    let reported = diagnostics.len();
    let checked = bodies(text, ast, environment, FxHashSet::default(), diagnostics);
    let tolerant = tolerant_places(checked.functions.iter().chain([&checked.main]).map(|body| &body.uses));
    if tolerant.is_empty() || diagnostics.iter().any(|it| !it.code.is_warning()) {
        return checked;
    }
    diagnostics.truncate(reported);
    bodies(text, ast, environment, tolerant, diagnostics)
}

fn bodies<'a>(
    text: &'a str,
    ast: &'a Ast,
    environment: &'a Environment<'a>,
    tolerant: FxHashSet<Place>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Checked<'a> {
    let mut globals = Globals {
        text,
        #[cfg(feature = "dates")]
        strings: &ast.strings,
        environment,
        inputs: FxHashMap::with_capacity_and_hasher(environment.inputs.len(), Default::default()),
        function_ids: FxHashMap::default(),
        functions: Vec::new(),
        inputs_of_functions: FxHashSet::default(),
        tolerant,
        hosts: OnceCell::new(),
        host_types: OnceCell::new(),
    };
    for (index, input) in (0..).zip(environment.inputs) {
        if globals.inputs.insert(&input.name, index).is_some() {
            diagnostics.push(Diagnostic::new(
                Code::DuplicateName,
                format!("the input `{}` is declared twice", input.name),
            ));
        }
    }
    for function in &ast.functions {
        globals.declare(function, diagnostics);
    }
    let mut functions = if ast.functions.is_empty() { Vec::new() } else { globals.infer(ast, diagnostics) };
    for (meaning, _) in functions.iter().flat_map(|body| &body.meanings) {
        if let Meaning::Input(index) = *meaning {
            globals.inputs_of_functions.insert(index);
        }
    }
    let mut main = Checker::run(&globals, &ast.main, None);
    for body in functions.iter_mut().chain([&mut main]) {
        diagnostics.append(&mut body.diagnostics);
    }
    Checked { main, functions }
}

impl<'a> Globals<'a> {
    fn declare(&mut self, function: &Function, errors: &mut Vec<Diagnostic>) {
        let (text, mut seen) = (self.text, FxHashMap::default());
        let twice = |what, span| {
            error(
                Code::DuplicateName,
                format!("the {what} `{}` is declared twice", slice(text, span)),
                span,
                "rename one of them",
            )
        };
        if self.function_ids.insert(slice(text, function.name), self.functions.len() as u32).is_some() {
            errors.push(twice("function", function.name));
        }
        let plain = if self.environment.language.is_decimal() { Kind::DEC } else { Kind::F64 };
        let params = function.params.iter().map(|&(name, ty)| {
            errors.extend(seen.insert(slice(text, name), ()).map(|()| twice("parameter", name)));
            (slice(text, name), ty.map_or(plain, |ty| self.annotation(ty, errors)))
        });
        let params = params.collect();
        let declared = function.result.map(|ty| self.annotation(ty, errors));
        self.functions.push(Summary {
            index: self.functions.len() as u32,
            params,
            declared,
            result: declared.unwrap_or_default(),
            nature: Nature::of(declared.and_then(Kind::air)),
            has_effects: false,
        });
    }

    /// The call graph. Block 0 leads to every function, and the rest are the functions in order.
    fn call_graph(&self, ast: &Ast) -> Flow {
        let mut flow = Flow::default();
        flow.graph.add((1..=ast.functions.len() as u32).map(BlockId));
        for function in &ast.functions {
            let calls = function
                .body
                .iter()
                .filter(|node| matches!(node.syntax, Syntax::Call { is_method: false, .. }));
            let callees = calls.filter_map(|node| self.function_ids.get(slice(self.text, node.span)));
            flow.graph.add(callees.map(|callee| BlockId(callee + 1)));
        }
        flow.analyze();
        flow
    }

    /// Checks every function, until nothing more is learnt about any.
    fn infer(&mut self, ast: &Ast, errors: &mut Vec<Diagnostic>) -> Vec<Body<'a>> {
        let (flow, count) = (self.call_graph(ast), ast.functions.len());
        let mut bodies: Vec<Body> = (0..count).map(|_| Body::default()).collect();
        // Positions in the graph's order, where callees come late.
        let mut pending: BTreeSet<u32> = (1..=count as u32).collect();
        let (mut rounds, mut failures, mut unsettled) = (vec![0; count], errors.len(), 0..count);
        let callers = |index: usize| {
            let blocks = flow.predecessors(BlockId(index as u32 + 1)).iter();
            blocks.map(|&caller| flow.position(caller)).filter(|&position| position > 0)
        };
        let count_errors = |body: &Body| body.diagnostics.iter().filter(|it| !it.code.is_warning()).count();
        while failures < MOST_ERRORS {
            let Some(position) = pending.pop_last() else {
                // A result that rests on nothing but itself is never produced, so any type will do.
                let open =
                    unsettled.find(|&index| failures == 0 && self.functions[index].result == Kind::Unknown);
                let Some(index) = open else { break };
                self.functions[index].result = Kind::F64;
                pending.extend(callers(index));
                continue;
            };
            let index = flow.order[position as usize].0 as usize - 1;
            rounds[index] += 1;
            if rounds[index] > MOST_ROUNDS {
                let message = format!("the types around this function do not settle in {MOST_ROUNDS} rounds");
                let hint = "give the functions that it calls their result types, as in `fn f(x) -> f64 (…)`";
                errors.push(error(Code::Limit, message, ast.functions[index].name, hint));
                break;
            }
            let body = Checker::run(self, &ast.functions[index].body, Some(&self.functions[index]));
            let summary = &mut self.functions[index];
            let (result, nature) = if body.result == Kind::Unknown {
                (summary.result, summary.nature)
            } else {
                (body.result, body.nature)
            };
            if (summary.result, summary.nature, summary.has_effects) != (result, nature, body.has_effects) {
                (summary.result, summary.nature, summary.has_effects) = (result, nature, body.has_effects);
                pending.extend(callers(index));
            }
            failures = failures - count_errors(&bodies[index]) + count_errors(&body);
            bodies[index] = body;
        }
        for (body, summary) in bodies.iter_mut().zip(&self.functions) {
            body.result = summary.result;
        }
        bodies
    }
}
