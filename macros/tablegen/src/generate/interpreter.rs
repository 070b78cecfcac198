//! The interpreter's operations, their bodies and its handlers.
//!
//! The lists of handlers run to thousands of lines, so they are written as text, which is much faster.

use proc_macro2::TokenStream;
use quote::quote;

use super::evals::rust_type;
use super::intrinsics::access;
use super::tokens::{constant, identifier, option, record, wrap};
use super::{Output, rust};
use crate::model::interpreter::{Operation, SINKS, SOURCES, Step};
use crate::model::intrinsics::Intrinsic;
use crate::model::{Model, names};

pub fn files(model: &Model) -> [Output; 4] {
    let (operations, handlers) = (&model.interpreter.operations, &model.interpreter.handlers);
    let bodies: Vec<String> = operations.iter().map(|it| identifier(&it.name).to_string()).collect();
    let (mut sequences, mut threaded) = (String::new(), String::new());
    for steps in handlers {
        let list = |each: &dyn Fn(&Step) -> String, between| {
            steps.iter().map(each).collect::<Vec<_>>().join(between)
        };
        let name = list(&|step| spelling(step, &operations[step.op]), "__");
        let codes = list(&|step| code(step).to_string(), ", ");
        let calls = list(&|step| format!("{} {}", bodies[step.op], form(step)), ", ");
        sequences += &format!("{codes}, 0,\n");
        threaded += &format!("{name}: {calls};\n");
    }
    [
        rust("interpreter/operations.rs", descriptors(model)),
        rust("interpreter/bodies.rs", functions(model)),
        Output { path: "interpreter/sequences.rs".into(), text: format!("[\n{sequences}]\n") },
        Output { path: "interpreter/handlers.rs".into(), text: format!("handlers! {{\n{threaded}}}\n") },
    ]
}

/// The operation above its form. It is never 0, which ends a sequence.
fn code(step: &Step) -> usize {
    (step.op + 1) << 8 | form(step)
}

/// Two bits for each source, then two for the sink.
fn form(step: &Step) -> usize {
    step.sources.iter().rev().fold(step.sink as usize, |form, &source| form << 2 | source as usize)
}

/// What a profiler shows, such as `i32_add_si_a`.
fn spelling(step: &Step, operation: &Operation) -> String {
    let letter = |letters: &str, code: u8| letters.as_bytes()[code as usize] as char;
    let sources = step.sources[..operation.inputs].iter().map(|&code| letter(SOURCES, code));
    format!("{}_{}_{}", names::snake(&operation.name), String::from_iter(sources), letter(SINKS, step.sink))
}

fn descriptors(model: &Model) -> TokenStream {
    let (table, rows) = (&model.interpreter, &model.intrinsics);
    let primitives = (0u16..).zip(&table.operations).skip(rows.len()).map(|(op, operation)| {
        let name = constant(&operation.name);
        quote!(pub const #name: Op = Op(#op);)
    });
    let facts = (0..table.operations.len()).map(|op| facts(op, model));
    let (count, intrinsics) = (table.operations.len(), rows.len() as u16);
    quote! {
        impl Op { #(#primitives)* const INTRINSICS: u16 = #intrinsics; }
        static FACTS: [Facts; #count] = [#(#facts),*];
    }
}

fn facts(op: usize, model: &Model) -> TokenStream {
    let (table, rows) = (&model.interpreter, &model.intrinsics);
    // A primitive has no row.
    let row = rows.get(op);
    let partner = |key| {
        let name = row?.partner(key)?;
        rows.iter().position(|other| other.name == *name)
    };
    let own_mirror = row.is_some_and(|row| row.commutative).then_some(op);
    let id = |op: Option<usize>| option(op.map(|op| wrap("Op", op as u16)));
    record!(Facts {
        same_bits: table.same_bits.contains(&op),
        zero_test: table.zero_tests.contains(&op),
        traps: table.operations[op].traps,
        mirror: id(partner("mirror").or(own_mirror)),
        opposite: id(partner("opposite")),
    })
}

fn functions(model: &Model) -> TokenStream {
    let table = &model.interpreter;
    let mut is_used = vec![false; table.operations.len()];
    for steps in &table.handlers {
        is_used[steps[0].op] = true;
    }
    let functions = model.intrinsics.iter().zip(&is_used).filter(|(_, is_used)| **is_used).map(|(row, _)| {
        let (name, body) = (identifier(&row.name), body(row));
        quote!(#[inline(always)] pub unsafe fn #name(r: &mut Registers, form: Form) -> Flow { #body })
    });
    let entries =
        table.operations.iter().zip(&is_used).map(|(it, used)| option(used.then(|| identifier(&it.name))));
    quote! {
        #(#functions)*
        #[cfg(not(threaded))]
        type Body = unsafe fn(&mut Registers, Form) -> Flow;
        /// The body of each operation that has handlers.
        #[cfg(not(threaded))]
        pub static BODIES: &[Option<Body>] = &[#(#entries),*];
    }
}

fn body(row: &Intrinsic) -> TokenStream {
    if let Some(access) = access(row) {
        let (function, ty) = match row.results.first() {
            Some(&result) => (quote!(load), rust_type(result)),
            None => (quote!(store), rust_type(row.param_types().last().flatten())),
        };
        return quote!(#function::<#ty>(r, form, #access));
    }
    let (name, indices) = (identifier(&row.name), 0..row.params.len());
    let arguments: Vec<_> = indices.clone().map(|index| identifier(&format!("input{index}"))).collect();
    let mut call = quote!(eval::#name(#(#arguments),*));
    if row.eval().is_some_and(|eval| eval.may_panic) {
        call = quote!(crate::catalog::rows::catch_panic(move || #call));
    }
    quote! {
        #(let #arguments = r.input(form.source(#indices));)*
        r.output(form, #call?)
    }
}
