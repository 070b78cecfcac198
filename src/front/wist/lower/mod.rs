//! A checked tree to AIR, in one walk over each body.

mod data;

use rustc_hash::FxHashMap;

use self::data::{Helpers, Pass};
use super::assigned::Assignments;
use super::ast::{Ast, Node, Syntax, slice};
use super::check::{After, Body, Checked, Meaning};
use super::rows::{
    CANCELLING, DIFFERENCE, FITS_F32, FITS_F64, Form, IS_FINITE, IS_WHOLE, NUMBERS, Step, conversion_to, rank,
};
use super::{Environment, HostInput, Lowered};
use crate::air::{BindingId, BodyBuilder, FunctionId, Inst, Label, Linkage, LocalId, Module, Signature};
use crate::catalog::{Intrinsic, TrapKind, Type};
use crate::diag::Diagnostic;
use crate::dialect::LanguageModule;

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
            body.locals[..function.params.len()].iter().filter_map(|param| param.1.air()).collect();
        let signature = Signature::new(params, body.result.air().as_slice());
        let id = module.function(slice(text, function.name), signature, Linkage::Private);
        module.decls_mut().functions[id].pos = function.name.into();
    }
    let (mut used_inputs, mut imports, mut import_ids) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (meaning, _) in checked.functions.iter().chain([&checked.main]).flat_map(|body| &body.meanings) {
        match *meaning {
            Meaning::Input(index) => used_inputs.push(index as usize),
            Meaning::Host(index) if !import_ids.contains_key(&index) => {
                let host = &environment.functions[index as usize];
                if host.intrinsic.is_some() {
                    continue;
                }
                let id = module.function(&host.import_name(), host.air(), Linkage::Import);
                module.decls_mut().functions[id].pure = host.pure;
                import_ids.insert(index, id);
                imports.push(index as usize);
            }
            _ => {}
        }
    }
    used_inputs.sort_unstable();
    used_inputs.dedup();

    let (shared, mut helpers) = (Shared { ast, environment, import_ids }, Helpers::after(&module));
    for (id, (function, body)) in (0..).map(FunctionId).zip(ast.functions.iter().zip(&checked.functions)) {
        Lowering::run(&shared, &mut helpers, module.body(id), &function.body, body, errors);
    }
    let assignments = Lowering::run(&shared, &mut helpers, module.main(), &ast.main, &checked.main, errors);
    let accessors = helpers.declare(&mut module, ast);
    let (mut kept, mut definitions) = (Vec::new(), Vec::new());
    if environment.keeps_variables
        && let Some(assignments) = assignments
    {
        kept = keep_variables(&mut module, &checked.main, assignments);
    }
    if environment.keeps_variables {
        definitions.extend(ast.functions.iter().map(|it| (slice(text, it.name).to_owned(), it.span)));
    }
    let result = checked.main.result.value_type();
    Lowered {
        module,
        result,
        warnings: Default::default(),
        used_inputs,
        imports,
        kept,
        definitions,
        accessors,
    }
}

/// Ends the program by copying each variable that surely has a value to a new binding.
fn keep_variables(module: &mut Module, main: &Body, mut assignments: Assignments) -> Vec<HostInput> {
    let mut kept = Vec::new();
    for (local, &(name, kind)) in (0..).map(LocalId).zip(&main.locals) {
        let is_named = main.scope.get(name) == Some(&local.0);
        if let Some(ty) = kind.value_type()
            && is_named
            && assignments.holds_at_end(local)
        {
            let binding = module.binding(&format!("let.{name}"), ty.air());
            module.main().local_get(local).extern_set(binding);
            kept.push(HostInput {
                was_integer: main.integers[local.0 as usize],
                ..HostInput::new(name, ty).mutable()
            });
        }
    }
    kept
}

const ONLY_NUMBERS: &str = "only numbers are converted";

struct Shared<'a> {
    ast: &'a Ast,
    environment: &'a Environment<'a>,
    import_ids: FxHashMap<u32, FunctionId>,
}

struct Loop {
    top: Label,
    next: Label,
    exit: Label,
    /// Where the code of its step starts, and then that code, which goes after the body.
    step_start: usize,
    step: Vec<Inst>,
}

struct Lowering<'a> {
    shared: &'a Shared<'a>,
    helpers: &'a mut Helpers,
    code: BodyBuilder<'a>,
    /// A bool made by `and` and `or` is partly on the stack and partly these labels, which are jumped to when it is
    /// false and true. It becomes one value only if something other than a branch wants it.
    decided: [Vec<Label>; 2],
    /// For each open construct, the labels to place where its current part ends.
    skips: Vec<Vec<Label>>,
    /// Loops whose body has not begun, and those whose body has.
    heads: Vec<Loop>,
    loops: Vec<Loop>,
    /// Locals for the arguments of forms, by position and type. None is live across two forms.
    scratch: Vec<((usize, Type), LocalId)>,
    /// The integers that wait for a [`Meaning::Choice`].
    candidates: Vec<(LocalId, Type)>,
    /// The open passes over lists.
    passes: Vec<Pass>,
}

impl<'a> Lowering<'a> {
    fn run(
        shared: &'a Shared<'a>,
        helpers: &'a mut Helpers,
        mut code: BodyBuilder<'a>,
        nodes: &[Node],
        body: &Body,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<Assignments> {
        let params = code.body.locals.len();
        for (index, &(name, kind)) in body.locals.iter().enumerate() {
            match kind.air() {
                Some(ty) if index >= params => _ = code.local(name, ty),
                _ => code.name_local(LocalId(index as u32), name),
            }
        }
        for name in &body.labels {
            code.label(name);
        }
        code.body.code.reserve(nodes.len());
        let (decided, skips, heads, loops, scratch, candidates, passes) = Default::default();
        let mut lowering =
            Lowering { shared, helpers, code, decided, skips, heads, loops, scratch, candidates, passes };
        for (&node, &(meaning, after)) in nodes.iter().zip(&body.meanings) {
            lowering.node(node, meaning, body);
            match after {
                After::Keep => {}
                After::Drop => _ = lowering.code.drop(),
                After::Convert(from, to) => lowering.convert(from, to),
                After::ConvertExactly(from, to) => lowering.convert_exactly(from, to),
                After::Candidate(from, to) => lowering.keep_candidate(from, to),
                After::Widen(from) => {
                    lowering.convert(from, Type::I64);
                    lowering.convert(Type::I64, Type::Dec);
                }
                After::Narrow(from, to) => lowering.narrow(from, to),
            }
        }
        lowering.gather();
        let variables = params as u32..body.locals.len() as u32;
        (!variables.is_empty()).then(|| Assignments::check(lowering.code.body, variables, errors))
    }

    fn node(&mut self, Node { syntax, span }: Node, meaning: Meaning, body: &Body) {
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
            (_, Meaning::Jump { label, abandons }) => {
                if abandons > 0 {
                    self.code.slide(0, abandons);
                }
                self.code.jmp(match (syntax, self.loops.last()) {
                    (Syntax::Break, Some(innermost)) => innermost.exit,
                    (Syntax::Continue, Some(innermost)) => innermost.next,
                    _ => Label(label),
                });
            }
            (Syntax::Return, _) => _ = self.code.ret(),
            _ => self.structure(syntax, meaning),
        }
    }

    fn structure(&mut self, syntax: Syntax, meaning: Meaning) {
        match syntax {
            Syntax::Then => self.branch(false),
            Syntax::Shortcut(operator) => self.branch(operator.shortcut() == Some(true)),
            Syntax::Operator(operator) => {
                let (mut left, right) =
                    (self.open(), &mut self.decided[usize::from(operator.shortcut() == Some(true))]);
                left.append(right);
                *right = left;
            }
            Syntax::Else => {
                let (end, second) = (self.code.label(""), self.open());
                self.code.jmp(end);
                self.place(second);
                self.skips.push(vec![end]);
            }
            Syntax::EndIf { .. } | Syntax::EndFallback => {
                let end = self.open();
                self.place(end);
            }
            Syntax::Loop => {
                let [top, next, exit] = [(); 3].map(|()| self.code.label(""));
                self.code.place(top);
                self.heads.push(Loop { top, next, exit, step_start: 0, step: Vec::new() });
            }
            Syntax::LoopStep => {
                if let Meaning::Endless = meaning {
                    self.code.body.code.pop();
                    self.skips.push(Vec::new());
                } else {
                    self.branch(false);
                }
                self.heads.last_mut().expect("`Loop` comes first").step_start = self.code.body.code.len();
            }
            Syntax::LoopBody => {
                let head = self.heads.pop().expect("`Loop` comes first");
                self.loops.push(Loop { step: self.code.body.code.split_off(head.step_start), ..head });
            }
            Syntax::EndLoop => {
                let (Loop { top, next, exit, step, .. }, done) =
                    (self.loops.pop().expect("`LoopBody` comes first"), self.open());
                self.code.place(next).body.code.extend(step);
                self.code.jmp(top).place(exit);
                self.place(done);
            }
            _ => {}
        }
    }

    /// Takes the labels of the innermost open construct.
    fn open(&mut self) -> Vec<Label> {
        self.skips.pop().expect("a construct's markers come in order")
    }

    fn place(&mut self, labels: Vec<Label>) {
        for label in labels {
            self.code.place(label);
        }
    }

    /// Takes the bool in hand, and opens a part that is skipped if it is `outcome`.
    fn branch(&mut self, outcome: bool) {
        let (label, [if_false, if_true]) = (self.code.label(""), std::mem::take(&mut self.decided));
        let (mut skip, stay) = if outcome { (if_true, if_false) } else { (if_false, if_true) };
        match outcome {
            true => self.code.jmp_if(label),
            false => self.code.jmp_if_not(label),
        };
        skip.push(label);
        self.skips.push(skip);
        self.place(stay);
    }

    /// Makes the bool in hand a value on every path.
    #[inline]
    fn gather(&mut self) {
        if self.decided.iter().all(Vec::is_empty) {
            return;
        }
        let end = self.code.label("");
        for (outcome, labels) in [false, true].into_iter().zip(std::mem::take(&mut self.decided)) {
            if !labels.is_empty() {
                self.code.jmp(end);
                self.place(labels);
                self.code.push(outcome);
            }
        }
        self.code.place(end);
    }

    fn convert(&mut self, from: Type, to: Type) {
        self.form(conversion_to(to).expect(ONLY_NUMBERS).form_of(from));
    }

    fn convert_exactly(&mut self, from: Type, to: Type) {
        self.code.dup();
        self.convert(from, Type::I64);
        self.form(if to == Type::F32 { &FITS_F32 } else { &FITS_F64 });
        self.require(TrapKind::InexactInteger);
        self.convert(from, to);
    }

    fn keep_candidate(&mut self, from: Type, to: Type) {
        let local = self.code.local("", from);
        self.code.dup().local_set(local);
        self.candidates.push((local, from));
        self.convert(from, to);
    }

    /// Traps if the float in hand is the integer in `local`, rounded.
    fn check_chosen(&mut self, local: LocalId, integer: Type, float: Type) {
        let other = self.code.label("");
        self.code.dup();
        self.convert(float, Type::F64);
        self.code.local_get(local);
        self.convert(integer, float);
        self.convert(float, Type::F64);
        self.code.intrinsic(Intrinsic::F64_NE).jmp_if(other).local_get(local);
        self.convert_exactly(integer, float);
        self.code.drop().place(other);
    }

    fn cancel(&mut self, form: &Form, is_literal_first: bool) {
        const SINGLE: &[Step] = &[Step::Param(0)];
        let (taken, operands) = match is_literal_first {
            true => ([0, 1], [CANCELLING.steps, SINGLE]),
            false => ([1, 0], [SINGLE, CANCELLING.steps]),
        };
        self.take(&CANCELLING, taken);
        for steps in operands {
            self.steps(&CANCELLING, steps);
        }
        self.operation(form);
    }

    fn narrow(&mut self, from: Type, to: Type) {
        if from == Type::Dec {
            self.code.intrinsic(Intrinsic::I64_EXACT_DEC);
            return self.convert(Type::I64, to);
        }
        self.convert(from, Type::F64);
        if !to.is_float() {
            let whole = self.code.label("");
            self.code.dup();
            self.form(&IS_WHOLE);
            self.code
                .jmp_if(whole)
                .intrinsic(Intrinsic::F64_NOTE_FRACTION)
                .trap(TrapKind::InvalidConversion)
                .place(whole);
        }
        self.operation(&NUMBERS[rank(to).expect(ONLY_NUMBERS)].from_f64);
    }

    fn compare_mixed(&mut self, form: &Form, is_float_first: bool) {
        self.take(&DIFFERENCE, if is_float_first { [0, 1] } else { [1, 0] });
        // The integer's side of the comparison becomes the difference, and the float's side zero.
        if is_float_first {
            self.code.push(0.0);
        }
        self.steps(&DIFFERENCE, DIFFERENCE.steps);
        if !is_float_first {
            self.code.push(0.0);
        }
        self.form(form);
    }

    /// Traps unless the bool in hand is true.
    fn require(&mut self, trap: TrapKind) {
        let fine = self.code.label("");
        self.code.jmp_if(fine).trap(trap).place(fine);
    }

    fn operation(&mut self, form: &Form) {
        self.form(form);
        self.check_finite(form.result);
    }

    fn check_finite(&mut self, ty: Type) {
        if ty.is_float() && self.shared.environment.language.modules.contains(LanguageModule::FiniteNumbers) {
            self.code.dup();
            self.form(IS_FINITE.form_of(ty));
            self.require(TrapKind::NonFinite);
        }
    }

    fn form(&mut self, form: &Form) {
        if !form.in_place {
            self.take(form, (0..form.params.len()).rev());
        }
        if let Some(guard) = &form.guard {
            self.steps(form, guard.test);
            self.require(guard.trap);
        }
        self.steps(form, form.steps);
    }

    /// Moves the values on top of the stack to the locals of these parameters, the topmost first.
    fn take(&mut self, form: &Form, params: impl IntoIterator<Item = usize>) {
        for index in params {
            let local = self.scratch(index, form.params[index]);
            self.code.local_set(local);
        }
    }

    fn steps(&mut self, form: &Form, steps: &[Step]) {
        for step in steps {
            match *step {
                Step::Param(index) => {
                    let local = self.scratch(index, form.params[index]);
                    self.code.local_get(local)
                }
                Step::Push(value) => self.code.push(value),
                Step::Apply(intrinsic) => self.code.intrinsic(intrinsic),
            };
        }
    }

    fn scratch(&mut self, index: usize, ty: Type) -> LocalId {
        self.scratch.iter().find(|entry| entry.0 == (index, ty)).map(|entry| entry.1).unwrap_or_else(|| {
            let local = self.code.local("", ty);
            self.scratch.push(((index, ty), local));
            local
        })
    }
}
