//! Functions, the top-level program, and every kind of call.

use airloom::catalog::Type;

use crate::common::values::list;
use crate::generator::{Generator, Scope, Variable, emit};
use crate::listing::Remainder;
use crate::memory::{RAW_BYTES, SEGMENT_BYTES};
use crate::rows::has_memory;

/// No call is written once a function may run about this many instructions.
const MOST_COST: usize = 20_000;

#[derive(Clone, Default)]
pub struct Function {
    pub name: String,
    params: Vec<Type>,
    results: Vec<Type>,
    /// Whether a last parameter, `base`, points to raw memory.
    takes_base: bool,
    cost: usize,
    throws: bool,
}

impl Function {
    fn signature(&self) -> String {
        let params = self.params.iter().chain(self.takes_base.then_some(&Type::Ptr));
        format!("({}) -> ({})", list(params), list(&self.results))
    }
}

impl Generator {
    pub fn functions(&mut self) {
        self.declare("global recursions: i32 = 4".to_owned());
        for _ in 0..self.rng.usize(..3) {
            let host = self.outline("host");
            self.declare(format!("import fn {}{}", host.name, host.signature()));
            self.functions.push(host);
        }
        let shape = self.outline("");
        let targets = [(); 2].map(|()| Function { name: self.name("target"), ..shape.clone() });
        self.targets = targets.map(|target| self.define(target, Self::small_body)).to_vec();
        let items: Vec<_> = (0..16)
            .map(|_| {
                self.among(&["null", &self.targets[0].name.clone(), &self.targets[1].name.clone()]).to_owned()
            })
            .collect();
        self.declare(format!("elements func_list: func = [{}]", list(items)));
        self.functions.extend(self.targets.clone());
        for _ in 0..self.rng.usize(1..5) {
            let (mut function, is_small) = (self.outline("f"), self.one_in(3));
            function.takes_base = !is_small && self.rng.bool() && has_memory();
            // A tail call needs a callee with the same results.
            if self.rng.bool() {
                function.results = self.among(&self.functions.clone()).results;
            }
            let function = self.define(function, if is_small { Self::small_body } else { Self::full_body });
            self.functions.push(function);
        }
        self.main();
    }

    fn outline(&mut self, prefix: &str) -> Function {
        let (params, results) =
            (self.among(&[0, 1, 2, 2, 3, 4, 7, 12, 22]), self.among(&[0, 1, 1, 1, 1, 2, 3, 11]));
        Function {
            name: self.name(prefix),
            params: (0..params).map(|_| self.ty()).collect(),
            results: (0..results).map(|_| self.ty()).collect(),
            ..Function::default()
        }
    }

    fn define(&mut self, function: Function, body: fn(&mut Self, &Function)) -> Function {
        let locals: Vec<_> =
            function.params.iter().map(|&ty| Variable { kind: "local", name: self.name("p"), ty }).collect();
        let params = locals.iter().map(|it| format!("{}: {}", it.name, it.ty));
        let params = list(params.chain(function.takes_base.then(|| "base: ptr".to_owned())));
        self.scope =
            Scope { locals, results: Some(function.results.clone()), repeats: 1, ..Scope::default() };
        self.optional(|this| {
            emit!(this, "fn {}({params}) -> ({}) {{", function.name, list(&function.results));
            body(this, &function);
            emit!(this, "}}");
        });
        Function { cost: self.scope.cost, throws: self.scope.throws, ..function }
    }

    /// Small enough to inline.
    fn small_body(&mut self, function: &Function) {
        function.results.iter().for_each(|&ty| _ = self.small_expression(ty));
    }

    fn full_body(&mut self, function: &Function) {
        self.prologue(function.takes_base);
        self.statements();
        for _ in 0..self.among(&[0, 0, 0, 1, 2]) {
            self.optional(|this| this.recurse(function));
        }
        self.scope.locals.clone().iter().for_each(|local| self.absorb_variable(local));
        self.leave();
    }

    fn prologue(&mut self, has_base: bool) {
        self.scope.is_full = true;
        self.declare("local hash: i64".to_owned());
        self.declare("local at: i32".to_owned());
        if !has_base && has_memory() {
            self.optional(|this| emit!(this, "local base: ptr | addr buffer | local.set base"));
        }
        self.scope.has_slot = self.one_in(3) && has_memory();
        if self.scope.has_slot {
            self.optional(|this| {
                emit!(this, "slot frame: {RAW_BYTES} align {}", this.among(&[1, 8, 16, 64]));
                for offset in (0..RAW_BYTES).step_by(8) {
                    emit!(
                        this,
                        "addr frame | push i64 {offset} | ptr.add | push i64 {} | i64.store",
                        this.rng.i64(..)
                    );
                }
            });
        }
        if self.one_in(3) && has_memory() {
            self.define_record();
        }
        let count = self.among(&[1, 3, 3, 6, 10, 24]);
        self.define_locals(count);
    }

    fn statements(&mut self) {
        self.scope.last_line = self.here() + self.among(&[20, 80, 250]);
        while self.here() < self.scope.last_line {
            match self.scope.results {
                Some(_) => self.statement(3),
                None => _ = self.guarded(0, |this| this.statement(3)),
            }
        }
    }

    fn main(&mut self) {
        self.scope = Scope { repeats: 1, ..Scope::default() };
        if has_memory() {
            self.optional(|this| {
                emit!(this, "push i32 0 | push i32 0 | push i32 {SEGMENT_BYTES} | memory.init bytes")
            });
            self.optional(|this| {
                emit!(this, "push i32 0 | push i32 0 | push i32 16 | table.init funcs, func_list")
            });
        }
        self.prologue(false);
        self.statements();
        for function in self.functions.clone() {
            self.guarded(0, |this| {
                this.call(&function, "call");
                function.results.iter().rev().for_each(|&ty| this.absorb(ty));
            });
        }
        [self.scope.locals.clone(), self.shared.clone()]
            .concat()
            .iter()
            .for_each(|it| self.absorb_variable(it));
        for offset in (0..RAW_BYTES).step_by(8).filter(|_| has_memory()) {
            self.optional(|this| {
                emit!(this, "addr buffer | push i64 {offset} | ptr.add | i64.load");
                this.absorb(Type::I64);
            });
        }
        emit!(self, "local.get hash");
    }

    fn publish_hash(&mut self) {
        self.optional(|this| {
            emit!(
                this,
                "extern.get trace | push i64 31 | i64.mul | local.get hash | i64.add | extern.set trace"
            )
        });
    }

    /// Returns, perhaps by a tail call.
    pub fn leave(&mut self) {
        let results = self.scope.results.clone().unwrap_or_default();
        self.publish_hash();
        match self.affordable(|it| it.results == results).filter(|_| self.rng.bool()) {
            Some(callee) => self.call(&callee, "tail_call"),
            None => {
                results.iter().for_each(|&ty| _ = self.small_expression(ty));
                emit!(self, "ret");
            }
        }
    }

    /// Calls the function itself, while the program has recursions left.
    fn recurse(&mut self, function: &Function) {
        let skip = self.name("skip");
        emit!(self, "global.get recursions | i32.eqz | jmp_if {skip}");
        emit!(self, "global.get recursions | push i32 1 | i32.sub | global.set recursions");
        if self.rng.bool() {
            self.publish_hash();
            self.call(function, "tail_call");
        } else if let [ty @ (Type::I32 | Type::I64)] = function.results[..] {
            self.publish_hash();
            self.small_expression(ty);
            self.call(function, "call");
            emit!(self, "{ty}.{} | ret", self.among(&["add", "mul", "and", "or", "xor", "sub"]));
        } else if self.rng.bool() {
            self.publish_hash();
            self.call(function, "call");
            emit!(self, "ret");
        } else {
            self.call(function, "call");
            function.results.iter().rev().for_each(|&ty| self.keep(ty));
        }
        emit!(self, "{skip}:");
    }

    fn affordable(&mut self, fits: impl Fn(&Function) -> bool) -> Option<Function> {
        let Scope { cost, repeats, .. } = self.scope;
        let may_throw = self.may_throw();
        let callees = self
            .functions
            .iter()
            .filter(|it| fits(it) && (may_throw || !it.throws) && cost + it.cost * repeats < MOST_COST);
        self.rng.choice(callees.collect::<Vec<_>>()).cloned()
    }

    /// Pushes the arguments and calls with `opcode`, or with its indirect form.
    fn call(&mut self, callee: &Function, opcode: &str) {
        self.unguarded_call(callee, opcode);
        match opcode {
            "call" => self.catch(callee.throws),
            _ => self.scope.throws |= callee.throws,
        }
    }

    fn unguarded_call(&mut self, callee: &Function, opcode: &str) {
        self.scope.cost += callee.cost * self.scope.repeats;
        for &ty in &callee.params {
            let depth = usize::from(self.one_in(4));
            self.expression(ty, depth);
        }
        if callee.takes_base {
            self.raw_base(opcode == "call");
        }
        let (name, start) = (&callee.name, self.here());
        if self.targets.iter().any(|target| target.name == *name) && !self.one_in(4) {
            if self.rng.bool() && has_memory() {
                self.masked(15);
                emit!(self, "table.get funcs");
            } else {
                self.expression(Type::Func, 1);
            }
            if !self.dares() {
                emit!(self, "dup | func.is_null | bool.not | func.ref {name} | swap | select");
            }
        } else if self.dares() && !self.targets.is_empty() {
            // Most likely of another signature.
            emit!(self, "func.ref {}", self.targets[0].name);
        } else if self.one_in(4) {
            emit!(self, "func.ref {name}");
        } else {
            return emit!(self, "{opcode} {name}");
        }
        emit!(self, "{opcode}_indirect {}", callee.signature());
        self.cut(start..self.here(), Remainder::Line(format!("{opcode} {name}")));
    }

    pub fn call_for(&mut self, ty: Type) {
        let Some(callee) = self.affordable(|it| it.results.contains(&ty) && it.params.len() < 8) else {
            return;
        };
        self.call(&callee, "call");
        let index = callee.results.iter().position(|&result| result == ty).unwrap();
        for (keep, discard) in [(0, callee.results.len() - index - 1), (1, index)] {
            if discard > 0 {
                emit!(self, "slide {keep}, {discard}");
            }
        }
    }

    pub fn call_and_keep(&mut self) {
        if let Some(callee) = self.affordable(|_| true) {
            self.call(&callee, "call");
            callee.results.iter().rev().for_each(|&ty| self.keep(ty));
        }
    }
}
