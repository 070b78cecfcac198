//! Code that leaves the stack's types as it found them: assignments and control flow.

use std::ops::Range;

use airloom::catalog::{TrapKind, Type};

use crate::common::values::list;
use crate::generator::{Generator, Variable, emit};
use crate::listing::Remainder;
use crate::rows::has_memory;

/// Loops stop nesting when their innermost code would run this often.
const MOST_REPEATS: usize = 30;

impl Generator {
    pub fn block(&mut self, depth: usize) -> Range<usize> {
        self.optional(|this| (0..this.rng.usize(..4)).for_each(|_| this.statement(depth)))
    }

    pub fn statement(&mut self, depth: usize) {
        let (start, below) = (self.here(), depth.saturating_sub(1));
        let may_nest = depth > 0 && start < self.scope.last_line;
        let may_loop = self.scope.repeats < MOST_REPEATS;
        self.scope.cost += self.scope.repeats * 8;
        let parts = match self.rng.usize(..if may_nest { 20 } else { 1 }) {
            7 | 8 if !self.tags.is_empty() => {
                self.guarded(below, |this| (0..3).for_each(|_| this.statement(below)))
            }
            9..12 => self.conditional(below),
            12..14 if may_loop => self.counted_loop(below),
            14 if may_loop => self.graph(below),
            15 => self.switch(below),
            16 | 17 => self.with_values_on_the_stack(below),
            18 => self.with_temporaries(below),
            _ => {
                self.simple_statement();
                Vec::new()
            }
        };
        self.cut(start..self.here(), Remainder::Nothing);
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            self.cut(start..self.here(), Remainder::Part(part));
        }
    }

    fn simple_statement(&mut self) {
        match self.rng.usize(..30) {
            _ if self.scope.carried.is_some() && self.one_in(3) => self.change_carried(),
            _ if self.dares() => {
                self.condition();
                emit!(self, "trap_if {}", self.among(&TrapKind::ALL[..TrapKind::StackExhausted as usize]));
            }
            0..4 => self.store(),
            4..7 => self.call_and_keep(),
            7 | 8 => self.permute(),
            9 => self.service(None),
            10 => {
                self.masked(63);
                emit!(self, "local.set at");
            }
            11 if has_memory() => {
                (0..2).for_each(|_| self.raw_base(true));
                self.condition();
                emit!(self, "select | local.set base");
            }
            12 | 13 if !self.scope.exits.is_empty() => {
                let exit = self.among(&self.scope.exits.clone());
                self.branch(&exit);
            }
            15 | 16 if self.may_throw() => self.throw(),
            14 if self.scope.results.is_some() => {
                let stay = self.name("stay");
                self.branch(&stay);
                self.leave();
                emit!(self, "{stay}:");
            }
            _ => {
                let (ty, depth) = (self.ty(), self.rng.usize(1..4));
                self.expression(ty, depth);
                self.keep(ty);
            }
        }
    }

    /// Pops a value into a variable or the hash. What the variable held is mostly hashed first.
    pub fn keep(&mut self, ty: Type) {
        let Some(variable) = self.variable(ty, false).filter(|_| !self.one_in(4)) else {
            return self.absorb(ty);
        };
        // Without the hash, an assignment is small enough to be turned into a select.
        if !self.one_in(3) {
            self.absorb_variable(&variable);
        }
        emit!(self, "{}.set {}", variable.kind, variable.name);
    }

    /// Exchanges the values of some locals, which at a join or back edge is a cycle of moves.
    fn permute(&mut self) {
        let ty = self.ty();
        let mut names: Vec<_> =
            self.scope.locals.iter().filter(|it| it.ty == ty).map(|it| it.name.clone()).collect();
        self.rng.shuffle(&mut names);
        names.truncate(self.among(&[2, 3, 5, 20]));
        names.iter().for_each(|name| emit!(self, "local.get {name}"));
        self.rng.shuffle(&mut names);
        names.iter().for_each(|name| emit!(self, "local.set {name}"));
    }

    fn change_carried(&mut self) {
        let Some((ty, count)) = self.scope.carried else { return };
        match self.combiner(ty) {
            _ if count > 1 && self.rng.bool() => emit!(self, "swap"),
            Some(combiner) if !self.one_in(4) => {
                self.small_expression(ty);
                emit!(self, "{}", combiner.name);
            }
            _ => {
                self.keep(ty);
                self.small_expression(ty);
            }
        }
    }

    fn conditional(&mut self, depth: usize) -> Vec<Range<usize>> {
        let (otherwise, join) = (self.name("else"), self.name("join"));
        self.branch(&otherwise);
        let mut parts = vec![self.block(depth)];
        if self.rng.bool() {
            emit!(self, "jmp {join} | {otherwise}:");
            parts.push(self.block(depth));
            emit!(self, "{join}:");
        } else {
            emit!(self, "{otherwise}:");
        }
        parts
    }

    /// Writes code that runs up to `count` times and may jump to `exits`.
    fn repeated<T>(
        &mut self,
        count: usize,
        counter: Variable,
        exits: &[&String],
        write: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (repeats, outer) = (self.scope.repeats, self.scope.exits.len());
        self.scope.repeats *= count;
        self.scope.counters.push(counter);
        self.scope.exits.extend(exits.iter().copied().cloned());
        let written = write(self);
        self.scope.repeats = repeats;
        self.scope.exits.truncate(outer);
        // The counter stays readable, so that its last value is used after the loop.
        written
    }

    fn counted_loop(&mut self, depth: usize) -> Vec<Range<usize>> {
        let (ty, count) = (self.among(&[Type::I32, Type::I64]), self.rng.usize(1..6));
        let (counter, top, next, done) =
            (self.local(ty), self.name("loop"), self.name("next"), self.name("done"));
        let (i, shape) = (counter.name.clone(), self.rng.usize(..4));
        let step = format!("push {ty} 1 | {ty}.{}", if shape == 0 { "add" } else { "sub" });
        if shape == 0 {
            emit!(self, "push {ty} 0");
        } else if self.rng.bool() {
            emit!(self, "push {ty} {count}");
        } else {
            self.small_expression(ty);
            emit!(self, "push {ty} {count} | {ty}.rem_u");
        }
        emit!(self, "local.set {i} | {top}:");
        if shape == 1 {
            emit!(self, "local.get {i} | {ty}.eqz | jmp_if {done}");
        }
        let body = self.repeated(count + 1, counter, &[&next, &done], |this| {
            this.optional(|this| {
                this.statement(depth);
                this.block(depth);
                if this.rng.bool() {
                    this.optional(Self::permute);
                }
            })
        });
        emit!(self, "{next}: | local.get {i}");
        match shape {
            0 => emit!(self, "{step} | local.tee {i} | push {ty} {count} | {ty}.lt_u | jmp_if {top}"),
            1 => emit!(self, "{step} | local.set {i} | jmp {top}"),
            2 => emit!(self, "{step} | local.tee {i} | push {ty} 0 | {ty}.gt_s | jmp_if {top}"),
            // The old value is tested after the new one is made.
            _ => emit!(self, "dup | {step} | local.set {i} | push {ty} 0 | {ty}.le_s | jmp_if_not {top}"),
        }
        emit!(self, "{done}:");
        vec![body]
    }

    fn switch_among(&mut self, labels: &[String]) {
        let count = self.among(&[0, 1, 2, 3, 4, 7, 8, 20]);
        let cases: Vec<_> = (0..count).map(|_| self.among(labels)).collect();
        if self.one_in(5) {
            self.small_expression(Type::I32);
        } else {
            self.masked(u32::next_power_of_two(count + 1) - 1);
        }
        emit!(self, "switch [{}], {}", list(cases), self.among(labels));
    }

    fn switch(&mut self, depth: usize) -> Vec<Range<usize>> {
        let (cases, done): (Vec<_>, _) =
            ((0..self.rng.usize(1..5)).map(|_| self.name("case")).collect(), self.name("done"));
        let exit = self.pick(self.scope.exits.clone()).unwrap_or(done.clone());
        self.switch_among(&[&cases[..], &cases, &[exit]].concat());
        let case = |label: &String| {
            emit!(self, "{label}:");
            let body = self.block(depth.min(1));
            if !self.one_in(4) {
                self.declare(format!("jmp {done}"));
            }
            body
        };
        let parts = cases.iter().map(case).collect();
        emit!(self, "{done}:");
        parts
    }

    /// Blocks that jump to each other at random and are entered anywhere, which is mostly irreducible.
    fn graph(&mut self, depth: usize) -> Vec<Range<usize>> {
        let (nodes, done): (Vec<_>, _) =
            ((0..self.rng.usize(2..7)).map(|_| self.name("node")).collect(), self.name("done"));
        let (counter, steps) = (self.local(Type::I32), self.rng.usize(2..9));
        let left = counter.name.clone();
        emit!(self, "push i32 {steps} | local.set {left}");
        let transfer = |this: &mut Self, nodes: &[String]| {
            if this.one_in(3) {
                return this.switch_among(nodes);
            }
            let target = this.among(nodes);
            this.optional(|this| this.branch(&target));
            if this.rng.bool() {
                let target = this.among(nodes);
                this.declare(format!("jmp {target}"));
            }
        };
        self.optional(|this| transfer(this, &nodes));
        let parts = self.repeated(steps, counter, &[&done], |this| {
            let node = |(index, label): (usize, &String)| {
                emit!(this, "{label}:");
                let start = this.here();
                // A node that only leads forward needs no counter, and so can be bare enough to thread or convert.
                if index + 1 < nodes.len() && this.one_in(3) {
                    let body = if this.rng.bool() { this.block(0) } else { start..start };
                    this.optional(|this| transfer(this, &nodes[index + 1..]));
                    return body;
                }
                let body = this.block(depth.min(1));
                emit!(
                    this,
                    "local.get {left} | push i32 1 | i32.sub | local.tee {left} | i32.eqz | jmp_if {done}"
                );
                this.optional(|this| transfer(this, &nodes));
                this.cut(start..this.here(), Remainder::Nothing);
                body
            };
            nodes.iter().enumerate().map(node).collect()
        });
        emit!(self, "{done}:");
        parts
    }

    /// Keeps values on the stack, up to more than there are registers, across calls, joins and loops.
    fn with_values_on_the_stack(&mut self, depth: usize) -> Vec<Range<usize>> {
        let (ty, count, below) = (self.ty(), self.rng.usize(1..4), self.among(&[0, 0, 2, 18]));
        let types: Vec<_> = (0..below).map(|_| self.ty()).chain(vec![ty; count]).collect();
        let pushes: Vec<_> = types.iter().map(|&ty| self.expression(ty, 1)).collect();
        let outer = (std::mem::take(&mut self.scope.exits), self.scope.carried.replace((ty, count)));
        self.scope.depth += types.len();
        let body = self.optional(|this| (0..2).for_each(|_| this.statement(depth + 1)));
        self.scope.depth -= types.len();
        (self.scope.exits, self.scope.carried) = outer;
        for (&ty, push) in types.iter().zip(pushes).rev() {
            let inner = push.end..self.here();
            self.keep(ty);
            self.cut(push.start..self.here(), Remainder::Part(inner));
        }
        vec![body]
    }

    /// Locals with short lives.
    fn with_temporaries(&mut self, depth: usize) -> Vec<Range<usize>> {
        let outer = self.scope.locals.len();
        let count = self.rng.usize(1..6);
        self.define_locals(count);
        let body = self.block(depth + 1);
        self.scope.locals.split_off(outer).iter().for_each(|local| self.absorb_variable(local));
        vec![body]
    }

    pub fn define_locals(&mut self, count: usize) {
        for _ in 0..count {
            let ty = self.ty();
            let local = self.local(ty);
            if !self.one_in(8) {
                self.optional(|this| {
                    this.expression(ty, 1);
                    emit!(this, "local.set {}", local.name);
                });
            }
            self.scope.locals.push(local);
        }
    }
}
