//! Names and types: gives each node of the tree its meaning, or reports why it has none.
//!
//! Each [body] is walked until its [variables] and [decimals] settle, and the results of [functions] are inferred
//! around that. A program that turns out to have [integers that may round](tolerance) is checked once more, with
//! floats in their place.

mod action;
mod annotations;
mod body;
mod calls;
mod commas;
mod comparisons;
mod control;
mod decimals;
mod functions;
mod integers;
mod lists;
mod literals;
mod names;
mod nature;
mod operations;
mod records;
mod tolerance;
mod types;
mod variables;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::action::{Action, After, Data, Fold, Item, List, Meaning, Presence, Unwrapping};
use self::body::{Checker, Value};
use self::functions::Summary;
use self::nature::Nature;
use self::tolerance::{Place, Uses, tolerant_places};
pub(super) use self::types::Kind;
use super::ast::{Ast, Node, Syntax, cover, slice};
use super::rows::{Form, NUMBERS};
use super::scope::Scope;
use super::{Environment, MOST_ERRORS, NO_DOT_NET, error};
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic, Span, did_you_mean};

const RENAME: &str = "rename one of them";

/// A parameter or variable.
#[derive(Clone, Copy)]
pub(super) struct Local<'a> {
    pub name: &'a str,
    pub kind: Kind<'a>,
}

/// The outcome of checking one function, or the top level.
#[derive(Default)]
pub(super) struct Body<'a> {
    /// One per node.
    pub actions: Vec<Action>,
    pub data: Vec<Data>,
    /// Parameters come first, and those that only the compiler uses have no name.
    pub locals: Vec<Local<'a>>,
    /// The local that each name means at the end.
    pub scope: Scope<'a, u32>,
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

impl<'a> Checked<'a> {
    pub fn bodies(&self) -> impl Iterator<Item = &Body<'a>> + Clone {
        self.functions.iter().chain([&self.main])
    }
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
    let tolerant = tolerant_places(checked.bodies().map(|body| &body.uses));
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
            let message = format!("the input `{}` is declared twice", input.name);
            diagnostics.push(Diagnostic::new(Code::DuplicateName, message));
        }
    }
    for function in &ast.functions {
        globals.declare(function, diagnostics);
    }
    let mut functions = if ast.functions.is_empty() { Vec::new() } else { globals.infer(ast, diagnostics) };
    for action in functions.iter().flat_map(|body| &body.actions) {
        if let Meaning::Input(index) = action.meaning {
            globals.inputs_of_functions.insert(index);
        }
    }
    let mut main = Checker::run(&globals, &ast.main, None);
    for body in functions.iter_mut().chain([&mut main]) {
        diagnostics.append(&mut body.diagnostics);
    }
    Checked { main, functions }
}
