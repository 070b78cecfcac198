//! Code that pushes one value, in the shapes that rewrite rules and instruction tiles look for.

use std::ops::Range;

use airloom::catalog::{Opcode, Type};

use crate::common::values::{core_edges, push};
use crate::generator::{Generator, Variable, emit};
use crate::listing::Remainder;
use crate::rows::{Operation, ROWS, TAME};

impl Generator {
    pub fn expression(&mut self, ty: Type, depth: usize) -> Range<usize> {
        let (start, below) = (self.here(), depth.saturating_sub(1));
        // Each of these writes nothing if it has no way to make this type here.
        match if depth == 0 { usize::MAX } else { self.rng.usize(..40) } {
            0..20 => self.any_operation(ty, below),
            20..22 => self.select(ty, below),
            22 => self.select_between_compared(ty),
            23 | 24 => self.diamond(ty, below),
            25..29 => self.load(ty),
            29 | 30 => self.call_for(ty),
            31..34 => self.repeat_earlier(ty),
            34 => self.tee(ty, below),
            35 => self.shuffle(ty),
            36 => self.service(Some(ty)),
            _ => {}
        }
        if self.here() == start {
            self.leaf(ty);
        }
        let (lines, literals) = (start..self.here(), core_edges(ty));
        self.scope.cost += self.scope.repeats * 2;
        for literal in literals.iter().take(2).rev() {
            self.cut(lines.clone(), Remainder::Line(push(ty, literal)));
        }
        self.scope.seen.extend((lines.len() > 1).then(|| (ty, lines.clone())));
        lines
    }

    pub fn small_expression(&mut self, ty: Type) -> Range<usize> {
        let depth = self.rng.usize(..3);
        self.expression(ty, depth)
    }

    pub fn variable(&mut self, ty: Type, may_count: bool) -> Option<Variable> {
        let shared = if self.one_in(5) { &self.shared[..] } else { &[] };
        let counters = if may_count { &self.scope.counters[..] } else { &[] };
        let all = self.scope.locals.iter().chain(shared).chain(counters);
        self.rng.choice(all.filter(|it| it.ty == ty).collect::<Vec<_>>()).cloned()
    }

    fn leaf(&mut self, ty: Type) {
        match self.variable(ty, true).filter(|_| !self.one_in(6)) {
            Some(Variable { kind, name, .. }) => emit!(self, "{kind}.get {name}"),
            None if self.scope.is_full && ty != Type::Bool && self.one_in(2) => {
                let start = self.here();
                self.load(ty);
                if self.here() == start {
                    self.constant(ty);
                }
            }
            None => self.constant(ty),
        }
    }

    pub fn choose_operation(&mut self, fits: impl Fn(&Operation) -> bool) -> Option<&'static Operation> {
        let usable = Vec::from_iter(ROWS.operations.iter().filter(|it| self.may_use(it) && fits(it)));
        let favourites = if self.rng.bool() { self.favourites.clone() } else { Vec::new() };
        let favourite = self
            .pick(favourites.into_iter().filter(|&it| usable.iter().any(|&other| std::ptr::eq(it, other))));
        // An operation on a type that the program rarely holds would see only constants.
        let ty = self.ty();
        let wants_type = !self.one_in(4);
        let all = || usable.iter().copied();
        favourite
            .or_else(|| {
                self.pick(
                    all().filter(|it| {
                        wants_type && [Some(&ty), Some(&it.result)].contains(&it.params.first())
                    }),
                )
            })
            .or_else(|| self.pick(all()))
    }

    /// An operation that makes a `ty` of two, and is safe on any operands.
    pub fn combiner(&mut self, ty: Type) -> Option<&'static Operation> {
        self.choose_operation(|it| {
            it.result == ty && it.params == [ty; 2] && !it.traps && it.shows_nan == [false; 2]
        })
    }

    fn any_operation(&mut self, ty: Type, depth: usize) {
        let compares = ty == Type::Bool && !self.one_in(3);
        let ty_compared = self.ty();
        let fits =
            |it: &Operation| it.result == ty && (!compares || it.compares && it.params[0] == ty_compared);
        if let Some(operation) = self.choose_operation(fits) {
            self.operation(operation, depth);
        }
    }

    fn operation(&mut self, operation: &'static Operation, depth: usize) {
        let (start, mut parts) = (self.here(), Vec::new());
        // Two arbitrary numbers are hardly ever equal, which is where comparisons differ.
        let is_close = operation.compares && self.one_in(3);
        let is_careful = operation.traps && !self.dares();
        let safe_last = self.pick(&operation.safe_last).filter(|_| self.rng.bool());
        for (index, &ty) in operation.params.iter().enumerate() {
            let is_last = index + 1 == operation.params.len();
            match (self.rng.usize(..12), safe_last) {
                (_, Some(literal)) if is_careful && is_last => emit!(self, "{}", push(ty, literal)),
                (_, None) if is_careful && (is_last || !operation.takes_any[index]) => {
                    self.tame(ty, depth, operation.takes_fractions)
                }
                _ if is_close && (ty.is_float() || matches!(ty, Type::I32 | Type::I64)) => self.near_zero(ty),
                (0..5, _) if index > 0 => self.constant(ty),
                (5, _) if index > 0 && operation.params[index - 1] == ty => emit!(self, "dup"),
                (0 | 1, _) if index == 0 && ty == operation.result && depth > 0 => {
                    self.operation(operation, depth - 1)
                }
                (2, _) if index == 0 && !is_last => self.constant(ty),
                _ => parts.push((ty, self.expression(ty, depth))),
            }
            if operation.shows_nan[index] {
                self.canonicalize(ty);
            }
        }
        emit!(self, "{}", operation.name);
        for (_, part) in parts.into_iter().filter(|part| part.0 == operation.result) {
            self.cut(start..self.here(), Remainder::Part(part));
        }
    }

    /// Pushes a number within `TAME`.
    fn tame(&mut self, ty: Type, depth: usize, is_fraction: bool) {
        // The only row that can trap on what a string holds reads a date.
        if ty == Type::Str {
            return emit!(self, "str.const \"2024-02-{:02}\"", self.rng.u8(1..30));
        }
        let integer = if ty.is_float() || ty == Type::Dec { Type::I32 } else { ty };
        self.expression(integer, depth);
        if matches!(integer, Type::I32 | Type::I64) {
            let [least, most] = TAME;
            emit!(self, "push {integer} {most} | {integer}.and | push {integer} {least} | {integer}.or");
        }
        if ty.is_float() {
            emit!(self, "{ty}.convert_i32_s | push {ty} {} | {ty}.mul", if is_fraction { 0.75 } else { 2.0 });
        } else if ty == Type::Dec {
            emit!(self, "i64.extend_i32_s | dec.from_i64 | push dec 2.00 | dec.mul");
        }
    }

    /// Pushes -1, 0, 1 or 2.
    fn near_zero(&mut self, ty: Type) {
        if self.one_in(3) {
            return emit!(self, "push {ty} {}", self.rng.i32(-1..3));
        }
        self.masked(3);
        emit!(self, "push i32 1 | i32.sub");
        match ty {
            Type::I32 => {}
            Type::I64 => emit!(self, "i64.extend_i32_s"),
            _ => emit!(self, "{ty}.convert_i32_s"),
        }
    }

    pub fn condition(&mut self) {
        let depth = self.rng.usize(1..3);
        self.expression(Type::Bool, depth);
    }

    /// Jumps to `label` or not, on some condition.
    pub fn branch(&mut self, label: &str) {
        self.condition();
        emit!(self, "{} {label}", self.among(&["jmp_if", "jmp_if_not"]));
    }

    fn select(&mut self, ty: Type, depth: usize) {
        let (start, parts) = (self.here(), [self.expression(ty, depth), self.expression(ty, depth)]);
        self.condition();
        emit!(self, "select");
        parts.into_iter().for_each(|part| self.cut(start..self.here(), Remainder::Part(part)));
    }

    /// The shape of a minimum or maximum.
    fn select_between_compared(&mut self, ty: Type) {
        let Some(compare) = self.choose_operation(|it| it.compares && it.params == [ty; 2]) else { return };
        let mut operands = [(); 2].map(|()| match self.variable(ty, true).filter(|_| !self.one_in(4)) {
            Some(Variable { kind, name, .. }) => format!("{kind}.get {name}"),
            None => push(ty, &self.literal(ty)),
        });
        emit!(self, "{}", operands.join(" | "));
        self.rng.shuffle(&mut operands);
        emit!(self, "{} | {} | select", operands.join(" | "), compare.name);
    }

    fn diamond(&mut self, ty: Type, depth: usize) {
        let (start, otherwise, join) = (self.here(), self.name("else"), self.name("join"));
        self.branch(&otherwise);
        let first = self.expression(ty, depth);
        emit!(self, "jmp {join} | {otherwise}:");
        let second = self.expression(ty, depth);
        emit!(self, "{join}:");
        [first, second].into_iter().for_each(|part| self.cut(start..self.here(), Remainder::Part(part)));
    }

    /// Gives value numbering and the removal of loads something to find.
    fn repeat_earlier(&mut self, ty: Type) {
        let recent: Vec<_> = self.scope.seen.iter().rev().filter(|it| it.0 == ty).take(6).cloned().collect();
        let Some((_, lines)) = self.pick(recent) else { return };
        let is_plain = |line: &String| !line.contains(':') && !line.contains("call");
        if lines.len() < 24 && self.listing.lines[lines.clone()].iter().all(is_plain) {
            self.listing.lines.extend_from_within(lines);
        }
    }

    fn tee(&mut self, ty: Type, depth: usize) {
        if let Some(Variable { kind: "local", name, .. }) = self.variable(ty, false) {
            self.expression(ty, depth);
            self.declare(format!("local.tee {name}"));
        }
    }

    /// Applies a shuffle to fresh values, and reduces what it leaves to one.
    fn shuffle(&mut self, ty: Type) {
        let shuffles = Opcode::ALL.iter().filter_map(|opcode| Some((opcode, opcode.shuffle()?)));
        let (opcode, (pops, pushes)) = self.pick(shuffles).unwrap();
        (0..=pops).for_each(|_| _ = self.expression(ty, 0));
        emit!(self, "{opcode}");
        for _ in pushes {
            let combiner = self.combiner(ty).filter(|_| !self.one_in(4));
            emit!(self, "{}", combiner.map_or("slide 1, 1", |it| it.name));
        }
    }
}
