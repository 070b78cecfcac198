//! Proves that each accessor is given a `ref` to what it takes, so that it can become raw loads.
//!
//! The front end makes no other code, but an embedder's pass might. Values that can flow into each other form a class, and
//! all the sources of a class that an accessor reads must refer to its type.

use rustc_hash::FxHashMap;

use crate::air::{BindingId, BlockId, Declarations, FunctionId, LocalId, Verified};
use crate::base::{IdVec, Partition, ids};
use crate::catalog::{Intrinsic, OperandKind, Role, SsaOp, Type};
use crate::front::wist::data::Accessor;
use crate::front::wist::{HostInput, ValueType};
use crate::ssa::{self, Function, Value};

/// An accessor whose every call is sound.
pub(super) struct Proven {
    pub accessor: Accessor,
    pub may_get_null: bool,
}

/// The accessors, by the import that stands for each. `None` if some call may be given anything else.
pub(super) fn prove(
    module: &Verified,
    accessors: Vec<Accessor>,
    inputs: &[HostInput],
) -> Option<FxHashMap<FunctionId, Proven>> {
    let decls = &*module.module.decls;
    // A call through a `func` would hide where its arguments go.
    if module.used().has(Intrinsic::FUNC_REF) {
        return None;
    }
    let mut named: FxHashMap<_, _> =
        accessors.into_iter().enumerate().map(|(number, it)| (it.import_name(number), it)).collect();
    let mut proven = FxHashMap::default();
    for (id, import) in decls.functions.entries().filter(|&(id, _)| decls.is_import(id)) {
        if let Some(accessor) = named.remove(&import.name)
            && accessor.signature() == *decls.signature_of(id)
        {
            proven.insert(id, Proven { accessor, may_get_null: false });
        }
    }
    let mut flows = Flows { decls, inputs, proven: &proven, classes: Classes::default(), reads: Vec::new() };
    for (id, function) in ssa::Module::convert(module, 1).functions.entries() {
        if !decls.is_import(id) {
            flows.function(id, function);
        }
    }
    let Flows { mut classes, reads, .. } = flows;
    for (import, class) in reads {
        let (sources, proven) = (classes.sources(class), proven.get_mut(&import)?);
        proven.may_get_null |= sources.has_null;
        let takes = proven.accessor.takes();
        if sources.has_other || sources.referent.as_ref().is_some_and(|referent| *referent != takes) {
            return None;
        }
    }
    Some(proven)
}

/// Something that holds a `ref`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Value(FunctionId, Value),
    Local(FunctionId, LocalId),
    Param(FunctionId, usize),
    Result(FunctionId, usize),
}

/// Where the values of a class come from.
#[derive(Default)]
struct Sources {
    referent: Option<ValueType>,
    has_null: bool,
    /// Such as a host object, or data of a second type.
    has_other: bool,
}

impl Sources {
    const OTHER: Sources = Sources { referent: None, has_null: false, has_other: true };
    const NULL: Sources = Sources { referent: None, has_null: true, has_other: false };

    fn of(ty: &ValueType) -> Sources {
        let referent = ty.referent().cloned();
        Sources { has_null: matches!(ty, ValueType::Optional(_)), has_other: referent.is_none(), referent }
    }

    fn add(&mut self, other: Sources) {
        let differs = self.referent.as_ref().zip(other.referent.as_ref()).is_some_and(|(a, b)| a != b);
        self.referent = self.referent.take().or(other.referent);
        self.has_null |= other.has_null;
        self.has_other |= other.has_other || differs;
    }
}

ids! {
    struct Class;
}

#[derive(Default)]
struct Classes {
    indices: FxHashMap<Holder, Class>,
    joined: Partition<Class>,
    /// Only those of a root count.
    sources: IdVec<Class, Sources>,
}

impl Classes {
    fn fresh(&mut self, sources: Sources) -> Class {
        self.sources.push(sources);
        self.joined.add()
    }

    fn of(&mut self, holder: Holder) -> Class {
        self.indices.get(&holder).copied().unwrap_or_else(|| {
            let class = self.fresh(Sources::default());
            self.indices.insert(holder, class);
            class
        })
    }

    fn sources(&mut self, class: Class) -> &mut Sources {
        let root = self.joined.root(class);
        &mut self.sources[root]
    }

    fn join(&mut self, holder: Holder, class: Class) {
        let own = self.of(holder);
        let (own, other) = (self.joined.root(own), self.joined.root(class));
        let sources = std::mem::take(&mut self.sources[other]);
        self.joined.attach(other, own);
        self.sources[own].add(sources);
    }
}

/// The walk that joins the classes between which a `ref` can flow.
struct Flows<'a> {
    decls: &'a Declarations,
    inputs: &'a [HostInput],
    proven: &'a FxHashMap<FunctionId, Proven>,
    classes: Classes,
    /// Each call of an accessor, and the class of its `ref`.
    reads: Vec<(FunctionId, Class)>,
}

impl Flows<'_> {
    /// Each use of a constant has a class of its own, since all the nulls of a function are one value.
    fn class(&mut self, id: FunctionId, function: &Function, value: Value) -> Class {
        match function.is_constant(value) {
            true => self.classes.fresh(Sources::NULL),
            false => self.classes.of(Holder::Value(id, value)),
        }
    }

    /// Notes that each `ref` among `values` goes to the holder for its position.
    fn pass(&mut self, id: FunctionId, function: &Function, values: &[Value], to: impl Fn(usize) -> Holder) {
        for (position, &value) in values.iter().enumerate().filter(|it| function.ty(*it.1) == Type::Ref) {
            let class = self.class(id, function, value);
            self.classes.join(to(position), class);
        }
    }

    fn function(&mut self, id: FunctionId, function: &Function) {
        let params_of = |block: BlockId| &function.values[function.blocks[block].params];
        self.pass(id, function, params_of(BlockId::ENTRY), |position| Holder::Param(id, position));
        for block in function.blocks.ids() {
            for edge in &function.edges[function.blocks[block].edges] {
                let param = |position: usize| Holder::Value(id, params_of(edge.target)[position]);
                self.pass(id, function, &function.values[edge.args], param);
            }
            for value in function.operations(block) {
                self.uses(id, function, value);
                if function.nodes[value].ty == Some(Type::Ref) {
                    let class = self.result(id, function, value);
                    self.classes.join(Holder::Value(id, value), class);
                }
            }
        }
    }

    /// Notes where an operation sends each `ref` that it takes.
    fn uses(&mut self, id: FunctionId, function: &Function, value: Value) {
        let (node, operands) = (&function.nodes[value], function.args(value));
        match (node.op, node.intrinsic().map(|it| it.info().role)) {
            (SsaOp::Call, _) if self.proven.contains_key(&node.imm.callee().function) => {
                let class = self.class(id, function, operands[0]);
                self.reads.push((node.imm.callee().function, class));
            }
            (SsaOp::Call | SsaOp::TailCall, _) => {
                let callee = node.imm.callee().function;
                self.pass(id, function, operands, |position| Holder::Param(callee, position));
                if node.op == SsaOp::TailCall {
                    for position in 0..self.decls.signature_of(callee).results.len() {
                        let class = self.returned(callee, position);
                        self.classes.join(Holder::Result(id, position), class);
                    }
                }
            }
            (SsaOp::Return, _) => self.pass(id, function, operands, |position| Holder::Result(id, position)),
            (_, Some(Role::Select)) => self.pass(id, function, operands, |_| Holder::Value(id, value)),
            _ if node.names_local() => {
                self.pass(id, function, operands, |_| Holder::Local(id, node.imm.id()))
            }
            _ => {}
        }
    }

    /// The class of what an operation gives.
    fn result(&mut self, id: FunctionId, function: &Function, value: Value) -> Class {
        let (maker, position) = match function.nodes[value].op {
            SsaOp::Result => (function.args(value)[0], function.nodes[value].imm.0 as usize),
            _ => (value, 0),
        };
        let node = &function.nodes[maker];
        let sources = match (node.op, node.intrinsic().map(|it| it.info().role)) {
            (SsaOp::Call, _) => match self.proven.get(&node.imm.callee().function) {
                Some(proven) => Sources::of(&proven.accessor.gives()),
                None => return self.returned(node.imm.callee().function, position),
            },
            (_, Some(Role::Select)) => Sources::default(),
            _ if node.names_local() => return self.classes.of(Holder::Local(id, node.imm.id())),
            _ if node.attribute_kinds() == [OperandKind::Binding] => {
                Sources::of(&self.inputs[node.imm.id::<BindingId>().0 as usize].ty)
            }
            _ => Sources::OTHER,
        };
        self.classes.fresh(sources)
    }

    fn returned(&mut self, callee: FunctionId, position: usize) -> Class {
        match self.decls.is_import(callee) {
            true => self.classes.fresh(Sources::OTHER),
            false => self.classes.of(Holder::Result(callee, position)),
        }
    }
}
