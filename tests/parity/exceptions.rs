//! Tags, throws and handlers.

use std::ops::Range;

use airloom::catalog::Type;

use crate::common::values::list;
use crate::generator::{Generator, emit};

#[derive(Clone)]
pub struct Tag {
    name: String,
    types: Vec<Type>,
}

/// Where the calls and throws of the current code go on, and how many values of the stack they keep.
#[derive(Clone)]
pub struct Handler {
    label: String,
    keep: usize,
}

impl Generator {
    /// An exported tag, a wide one, and an exception in a global each make backends hold the values in another way.
    pub fn declare_tags(&mut self) {
        for _ in 0..self.rng.usize(1..5) {
            let (name, count) = (self.name("tag"), self.among(&[0, 1, 1, 2, 3, 5, 18]));
            let (types, linkage) = (
                Vec::from_iter((0..count).map(|_| self.ty()).filter(|&ty| ty != Type::Str)),
                self.among(&["", "", "export "]),
            );
            self.declare(format!("{linkage}tag {name}({})", list(&types)));
            self.tags.push(Tag { name, types });
        }
        self.has_stash = self.one_in(3);
        if self.has_stash {
            self.declare("global stash: exn".to_owned());
        }
    }

    /// Whether the code here may throw. The top-level program mostly catches all.
    pub fn may_throw(&self) -> bool {
        !self.tags.is_empty() && (self.scope.handler.is_some() || self.scope.results.is_some())
    }

    /// Follows a call or a throw.
    pub fn catch(&mut self, throws: bool) {
        match self.scope.handler.clone().filter(|_| throws || self.rng.bool()) {
            Some(Handler { label, keep }) => self.declare(format!("catch {label} {keep}")),
            None => self.scope.throws |= throws,
        }
    }

    /// Throws on some condition.
    pub fn throw(&mut self) {
        let skip = self.name("skip");
        self.branch(&skip);
        if self.has_stash && self.one_in(4) {
            emit!(self, "global.get stash | exn.is_null | jmp_if {skip} | global.get stash | rethrow");
        } else {
            let tag = self.among(&self.tags.clone());
            for &ty in &tag.types {
                self.small_expression(ty);
                self.canonicalize(ty);
            }
            emit!(self, "throw {}", tag.name);
        }
        self.catch(true);
        emit!(self, "{skip}:");
    }

    /// Writes code whose exceptions go to a handler, which reads some and may pass on the others.
    pub fn guarded(&mut self, depth: usize, write: impl FnOnce(&mut Self)) -> Vec<Range<usize>> {
        if self.tags.is_empty() {
            return vec![self.optional(write)];
        }
        let (label, done, caught) = (self.name("handler"), self.name("done"), self.local(Type::Exn).name);
        let handler = Handler { label: label.clone(), keep: self.scope.depth };
        // What the handler keeps must stay as it is.
        let outer = (self.scope.handler.replace(handler), self.scope.carried.take());
        let mut parts = vec![self.optional(write)];
        (self.scope.handler, self.scope.carried) = outer;
        emit!(self, "jmp {done} | {label}: | local.set {caught}");
        if self.has_stash && self.rng.bool() {
            self.optional(|this| emit!(this, "local.get {caught} | global.set stash"));
        }
        // The exception outlives whatever this throws and catches.
        parts.push(self.block(depth.min(1)));
        for Tag { name, types } in self.tags.clone() {
            if !self.one_in(4) {
                self.optional(|this| {
                    let next = this.name("next");
                    emit!(this, "local.get {caught} | exn.is {name} | jmp_if_not {next}");
                    emit!(this, "local.get {caught} | exn.values {name}");
                    types.iter().rev().for_each(|&ty| this.keep(ty));
                    emit!(this, "jmp {done} | {next}:");
                });
            }
        }
        if self.may_throw() && self.rng.bool() || self.dares() {
            self.optional(|this| {
                emit!(this, "local.get {caught} | rethrow");
                this.catch(true);
            });
        }
        emit!(self, "{done}:");
        parts
    }
}
