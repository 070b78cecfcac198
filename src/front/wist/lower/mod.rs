//! A checked tree to AIR, in one walk over each body.

mod control;
mod data;
mod forms;

use rustc_hash::FxHashMap;

use self::control::Control;
use self::data::{Helpers, Pass};
use super::assigned::Assignments;
use super::ast::{Ast, Node, Syntax, slice};
use super::check::{Action, Body, Checked, Local, Meaning};
use super::{Environment, HostInput, Lowered};
use crate::air::{BindingId, BodyBuilder, FunctionId, Label, Linkage, LocalId, Module, Signature};
use crate::catalog::{Intrinsic, Type};
use crate::diag::Diagnostic;

/// Requires that checking found no error. Adds those of variables that are read unassigned.
pub fn program(
    text: &str,
    ast: &Ast,
    checked: &Checked,
    environment: &Environment,
    errors: &mut Vec<Diagnostic>,
) -> Lowered {
    let mut module = Module::new();
    for input in environment.inputs {
        module.binding(&input.name, input.ty.air());
    }
    // The program's own functions come first, so that their indices are their ids.
    for (function, body) in ast.functions.iter().zip(&checked.functions) {
        let params: Vec<Type> =
            body.locals[..function.params.len()].iter().filter_map(|param| param.kind.air()).collect();
        let signature = Signature::new(params, body.result.air().as_slice());
        let id = module.function(slice(text, function.name), signature, Linkage::Private);
        module.decls_mut().functions[id].pos = function.name.into();
    }
    let FromHost { used_inputs, imports, import_ids } = FromHost::declare(&mut module, checked, environment);
    let (shared, mut helpers) = (Shared { ast, environment, import_ids }, Helpers::after(&module));
    for (id, (function, body)) in (0..).map(FunctionId).zip(ast.functions.iter().zip(&checked.functions)) {
        Lowering::run(&shared, &mut helpers, module.body(id), &function.body, body, errors);
    }
    let assignments = Lowering::run(&shared, &mut helpers, module.main(), &ast.main, &checked.main, errors);
    let accessors = helpers.declare(&mut module, ast);
    let (mut kept, mut definitions) = (Vec::new(), Vec::new());
    if environment.keeps_variables {
        if let Some(assignments) = assignments {
            kept = keep_variables(&mut module, &checked.main, assignments);
        }
        definitions.extend(ast.functions.iter().map(|it| (slice(text, it.name).to_owned(), it.span)));
    }
    let (result, warnings) = (checked.main.result.value_type(), Default::default());
    Lowered { module, result, warnings, used_inputs, imports, kept, definitions, accessors }
}

/// What a program uses of the host's inputs and functions, by their indices.
#[derive(Default)]
struct FromHost {
    used_inputs: Vec<usize>,
    imports: Vec<usize>,
    import_ids: FxHashMap<u32, FunctionId>,
}

impl FromHost {
    /// Finds it, and adds an import to the module for each function.
    fn declare(module: &mut Module, checked: &Checked, environment: &Environment) -> FromHost {
        let mut found = FromHost::default();
        for action in checked.bodies().flat_map(|body| &body.actions) {
            match action.meaning {
                Meaning::Input(index) => found.used_inputs.push(index as usize),
                Meaning::Host(index) if !found.import_ids.contains_key(&index) => {
                    let host = &environment.functions[index as usize];
                    if host.intrinsic.is_none() {
                        let id = module.function(&host.import_name(), host.air(), Linkage::Import);
                        module.decls_mut().functions[id].pure = host.pure;
                        found.import_ids.insert(index, id);
                        found.imports.push(index as usize);
                    }
                }
                _ => {}
            }
        }
        found.used_inputs.sort_unstable();
        found.used_inputs.dedup();
        found
    }
}

/// Ends the program by copying each variable that surely has a value to a new binding.
fn keep_variables(module: &mut Module, main: &Body, mut assignments: Assignments) -> Vec<HostInput> {
    let mut kept = Vec::new();
    for (local, &Local { name, kind }) in (0..).map(LocalId).zip(&main.locals) {
        let is_named = main.scope.get(name) == Some(&local.0);
        if let Some(ty) = kind.value_type()
            && is_named
            && assignments.holds_at_end(local)
        {
            let binding = module.binding(&format!("let.{name}"), ty.air());
            module.main().local_get(local).extern_set(binding);
            let was_integer = main.integers[local.0 as usize];
            kept.push(HostInput { was_integer, ..HostInput::new(name, ty).mutable() });
        }
    }
    kept
}

/// What the lowering of every body needs.
struct Shared<'a> {
    ast: &'a Ast,
    environment: &'a Environment<'a>,
    import_ids: FxHashMap<u32, FunctionId>,
}

struct Lowering<'a> {
    shared: &'a Shared<'a>,
    helpers: &'a mut Helpers,
    code: BodyBuilder<'a>,
    control: Control,
    /// Locals for the arguments of forms, by position and type. None is live across two forms.
    scratch: Vec<((usize, Type), LocalId)>,
    /// The integers that wait for a [`Meaning::Choice`].
    candidates: Vec<(LocalId, Type)>,
    /// The open passes over lists.
    passes: Vec<Pass>,
}

impl<'a> Lowering<'a> {
    /// Lowers one body. If it has variables, gives what is known about where they are assigned.
    fn run(
        shared: &'a Shared<'a>,
        helpers: &'a mut Helpers,
        mut code: BodyBuilder<'a>,
        nodes: &[Node],
        body: &Body,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<Assignments> {
        let params = code.body.locals.len();
        for (index, &Local { name, kind }) in body.locals.iter().enumerate() {
            match kind.air() {
                Some(ty) if index >= params => _ = code.local(name, ty),
                _ => code.name_local(LocalId(index as u32), name),
            }
        }
        for name in &body.labels {
            code.label(name);
        }
        code.body.code.reserve(nodes.len());
        let (control, scratch, candidates, passes) = Default::default();
        let mut lowering = Lowering { shared, helpers, code, control, scratch, candidates, passes };
        for (&node, &Action { meaning, after }) in nodes.iter().zip(&body.actions) {
            lowering.node(node, meaning, body);
            lowering.after(after);
        }
        lowering.gather();
        let variables = params as u32..body.locals.len() as u32;
        (!variables.is_empty()).then(|| Assignments::check(lowering.code.body, variables, errors))
    }

    fn node(&mut self, Node { syntax, span }: Node, meaning: Meaning, body: &Body) {
        // Only branches, `and` and `or` can take a bool that is still partly jumps.
        match syntax {
            Syntax::Group | Syntax::Release => return,
            Syntax::Then | Syntax::LoopStep | Syntax::Shortcut(_) => {}
            Syntax::Operator(operator) if operator.shortcut().is_some() => {}
            _ => self.gather(),
        }
        self.code.at(span);
        let Shared { ast, environment, import_ids } = self.shared;
        match (syntax, meaning) {
            (_, Meaning::Absorbed) => {}
            (_, Meaning::Data(index)) => self.data(&body.data[index as usize]),
            (_, Meaning::Constant(value)) => _ = self.code.push(value),
            (Syntax::String(index), _) => _ = self.code.str_const(&ast.strings[index as usize]),
            (Syntax::Name | Syntax::Held | Syntax::Element, Meaning::Local(local)) => {
                _ = self.code.local_get(LocalId(local))
            }
            (Syntax::Name, Meaning::Input(input)) => _ = self.code.extern_get(BindingId(input)),
            (_, Meaning::Local(local)) => _ = self.code.local_set(LocalId(local)),
            (_, Meaning::Input(input)) => _ = self.code.extern_set(BindingId(input)),
            (_, Meaning::Form(form, times)) => (0..times).for_each(|_| self.operation(form)),
            (_, Meaning::Folded(value)) => _ = self.code.drop().drop().push(value),
            (_, Meaning::Choice { form, times, candidates, is_exact }) => {
                (0..times).for_each(|_| self.operation(form));
                let candidates = self.candidates.split_off(self.candidates.len() - candidates as usize);
                if is_exact {
                    for (local, ty) in candidates {
                        self.check_chosen(local, ty, form.result);
                    }
                }
            }
            (_, Meaning::Cancelling { form, is_literal_first }) => self.cancel(form, is_literal_first),
            (_, Meaning::IntegerForm(form)) => {
                self.operation(form);
                // Adding zero turns -0 into 0.
                self.code.push(0.0).intrinsic(Intrinsic::F64_ADD);
            }
            (_, Meaning::MixedComparison { form, is_float_first }) => {
                self.compare_mixed(form, is_float_first)
            }
            (_, Meaning::Function(index)) => _ = self.code.call(FunctionId(index)),
            (_, Meaning::Host(index)) => {
                let host = &environment.functions[index as usize];
                match host.intrinsic {
                    Some(intrinsic) => self.code.intrinsic(intrinsic),
                    None => self.code.call(import_ids[&index]),
                };
                if let Some(ty) = &host.result {
                    self.check_finite(ty.air());
                }
            }
            (Syntax::Label, Meaning::Jump { label, .. }) => _ = self.code.place(Label(label)),
            (_, Meaning::Jump { label, abandons }) => self.jump(syntax, Label(label), abandons),
            (Syntax::Return, _) => _ = self.code.ret(),
            _ => self.structure(syntax, meaning),
        }
    }
}
