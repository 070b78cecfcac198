//! The program's functions: their declarations, and the inference of their results.
//!
//! Callees are checked before their callers. Within a cycle, a function is checked again whenever more is learnt about
//! one of its callees.

use super::*;
use crate::base::{BlockId, Flow};
use crate::front::wist::ast::{Function, Param};

/// How often one function may be checked; this keeps inference linear.
const MOST_ROUNDS: u32 = 32;

/// What callers know about a function.
pub(super) struct Summary<'a> {
    pub index: u32,
    pub params: Vec<Local<'a>>,
    /// The result's type, if the text gives it.
    pub declared: Option<Kind<'a>>,
    pub result: Kind<'a>,
    pub nature: Nature,
    pub has_effects: bool,
}

impl<'a> Summary<'a> {
    /// Takes in what checking the function has found, and tells whether any of that is new.
    fn learn(&mut self, body: &Body<'a>) -> bool {
        let before = (self.result, self.nature, self.has_effects);
        if body.result != Kind::Unknown {
            (self.result, self.nature) = (body.result, body.nature);
        }
        self.has_effects = body.has_effects;
        before != (self.result, self.nature, self.has_effects)
    }
}

impl<'a> Globals<'a> {
    pub(super) fn declare(&mut self, function: &Function, errors: &mut Vec<Diagnostic>) {
        let (text, index) = (self.text, self.functions.len() as u32);
        let twice = |what, span| {
            let message = format!("the {what} `{}` is declared twice", slice(text, span));
            error(Code::DuplicateName, message, span, RENAME)
        };
        if self.function_ids.insert(slice(text, function.name), index).is_some() {
            errors.push(twice("function", function.name));
        }
        let plain = if self.environment.language.is_decimal() { Kind::DEC } else { Kind::F64 };
        let (mut params, mut seen) = (Vec::with_capacity(function.params.len()), FxHashSet::default());
        for &Param { name, ty } in &function.params {
            if !seen.insert(slice(text, name)) {
                errors.push(twice("parameter", name));
            }
            let kind = ty.map_or(plain, |ty| self.annotation(ty, errors));
            params.push(Local { name: slice(text, name), kind });
        }
        let declared = function.result.map(|ty| self.annotation(ty, errors));
        let (result, nature) = (declared.unwrap_or_default(), Nature::of(declared.and_then(Kind::air)));
        self.functions.push(Summary { index, params, declared, result, nature, has_effects: false });
    }

    /// The call graph. Block 0 leads to every function, and the rest are the functions in order.
    fn call_graph(&self, ast: &Ast) -> Flow {
        let is_call = |node: &&Node| matches!(node.syntax, Syntax::Call { is_method: false, .. });
        let mut flow = Flow::default();
        flow.graph.add((1..=ast.functions.len() as u32).map(BlockId));
        for function in &ast.functions {
            let calls = function.body.iter().filter(is_call);
            let callees = calls.filter_map(|node| self.function_ids.get(slice(self.text, node.span)));
            flow.graph.add(callees.map(|callee| BlockId(callee + 1)));
        }
        flow.analyze();
        flow
    }

    /// Checks every function, until nothing more is learnt about any.
    pub(super) fn infer(&mut self, ast: &Ast, errors: &mut Vec<Diagnostic>) -> Vec<Body<'a>> {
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
                // A function whose result depends only on itself never returns, so any type will do.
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
            if self.functions[index].learn(&body) {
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
