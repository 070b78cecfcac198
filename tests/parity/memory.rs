//! Accesses to the sandboxed memory, raw memory and tables.

use airloom::catalog::{OperandKind, Type};

use crate::generator::{Generator, Variable, emit};
use crate::rows::{MemoryRow, ROWS};

/// The size of the segment that fills the start of memory, where most accesses fall.
pub const SEGMENT_BYTES: usize = 192;
/// The size of every slot and of the data, one of which `base` points to.
pub const RAW_BYTES: usize = 48;
const FIELD_BYTES: usize = 16;

impl Generator {
    /// Pushes an i32 that has only the bits of `mask`.
    pub fn masked(&mut self, mask: u32) {
        let depth = usize::from(self.one_in(3));
        // With no local to read, a leaf may be a load, whose address is a leaf again.
        if self.variable(Type::I32, true).is_none() && !self.one_in(4) {
            emit!(self, "push i32 {}", self.rng.u32(..) & mask);
        } else {
            self.expression(Type::I32, depth);
            emit!(self, "push i32 {mask} | i32.and");
        }
    }

    /// Pushes an address at which the offsets of `offset` stay in bounds, unless it dares.
    pub fn sandboxed_address(&mut self) {
        match self.rng.usize(..12) {
            _ if self.dares() => {
                self.masked(15);
                emit!(self, "push i32 {} | i32.add", self.among(&[65520, 65400, 131_060, -16, i32::MAX - 7]));
            }
            0 | 1 => emit!(self, "push i32 {}", self.rng.u32(..16) * 4),
            2..5 => emit!(self, "local.get at"),
            5 => emit!(self, "local.get at | push i32 {} | i32.add", self.rng.u32(..9)),
            6 | 7 => {
                emit!(self, "local.get at");
                self.masked(7);
                emit!(self, "push i32 {} | i32.shl | i32.add", self.rng.u32(..5));
            }
            // The sum wraps into bounds.
            8 => emit!(
                self,
                "local.get at | push i32 -256 | i32.or | push i32 {} | i32.add",
                self.rng.u32(256..270)
            ),
            9 => {
                self.expression(Type::I64, 0);
                emit!(self, "push i64 0xffffffff0000003f | i64.and | i32.wrap_i64");
            }
            _ => self.masked(63),
        }
    }

    fn offset(&mut self, row: &MemoryRow) -> String {
        if row.access.sandboxed {
            format!(" {}", self.among(&[0, 0, 0, 0, 1, 4, 8, 8, 127, 128]))
        } else {
            String::new()
        }
    }

    /// Pushes the address of `RAW_BYTES` bytes. A slot would not outlive a tail call.
    pub fn raw_base(&mut self, may_be_slot: bool) {
        match self.rng.usize(..4) {
            0 | 1 if may_be_slot && self.scope.is_full => emit!(self, "local.get base"),
            2 if may_be_slot && self.scope.has_slot => emit!(self, "addr frame"),
            _ => emit!(self, "addr buffer"),
        }
    }

    fn address(&mut self, row: &MemoryRow) {
        if row.access.sandboxed {
            return self.sandboxed_address();
        }
        // Through its address, a global is accessed only as a whole, so that no NaN's bits show.
        let is_whole = u32::from(row.access.bytes) == row.ty.bytes();
        let global =
            self.shared.iter().find(|it| it.kind == "global" && it.ty == row.ty && is_whole).cloned();
        if let Some(Variable { name, .. }) = global.filter(|_| self.one_in(4)) {
            return emit!(self, "addr {name}");
        }
        self.raw_base(true);
        if self.one_in(3) {
            self.masked(3);
            let (extension, scale) = (self.among(&["s", "u"]), self.rng.u32(..4));
            emit!(self, "i64.extend_i32_{extension} | push i64 {scale} | i64.shl | ptr.add");
        }
        if !self.one_in(3) {
            emit!(self, "push i64 {} | ptr.add", self.among(&[0, 1, 4, 8, 8, 16]));
        }
    }

    fn access(&mut self, ty: Type, stores: bool, sandboxed: bool) -> Option<&'static MemoryRow> {
        let whole = self.rng.bool();
        self.pick(ROWS.accesses.iter().filter(|row| {
            (row.ty, row.stores, row.access.sandboxed) == (ty, stores, sandboxed)
                && (!whole || u32::from(row.access.bytes) == ty.bytes())
        }))
    }

    /// Declares the slot `record`, and fills it.
    pub fn define_record(&mut self) {
        let types = Vec::from_iter(
            (0..self.rng.usize(1..6))
                .map(|_| self.ty())
                .filter(|ty| ty.is_float() || matches!(ty, Type::I32 | Type::I64 | Type::V128)),
        );
        self.optional(|this| {
            emit!(this, "slot record: {}", FIELD_BYTES * types.len());
            for (index, &ty) in types.iter().enumerate() {
                emit!(this, "addr record | push i64 {} | ptr.add", FIELD_BYTES * index);
                this.constant(ty);
                emit!(this, "{ty}.store");
            }
        });
        self.scope.fields = types;
    }

    /// Pushes the address of a field of `record` that has this type, if it chooses one.
    fn field(&mut self, ty: Type) -> bool {
        let index = self.scope.fields.iter().position(|&field| field == ty).filter(|_| self.rng.bool());
        index
            .inspect(|index| emit!(self, "addr record | push i64 {} | ptr.add", FIELD_BYTES * index))
            .is_some()
    }

    pub fn load(&mut self, ty: Type) {
        if self.field(ty) {
            return emit!(self, "{ty}.load");
        }
        let sandboxed = !self.one_in(3);
        if let Some(row) = self.access(ty, false, sandboxed).filter(|_| self.scope.is_full) {
            self.address(row);
            emit!(self, "{}{}", row.name, self.offset(row));
        }
    }

    /// A store, half of the time of a value made from what lies there.
    pub fn store(&mut self) {
        let (ty, sandboxed) = (self.ty(), !self.one_in(3));
        if self.field(ty) {
            self.small_expression(ty);
            return emit!(self, "{ty}.store");
        }
        let Some(row) = self.access(ty, true, sandboxed) else { return };
        let offset = self.offset(row);
        self.address(row);
        let is_alike = |it: &&MemoryRow| {
            (it.ty, it.access.bytes, it.access.sandboxed) == (ty, row.access.bytes, sandboxed)
        };
        let load = self.pick(ROWS.accesses.iter().filter(is_alike).filter(|it| !it.stores));
        match load.zip(self.combiner(ty)).filter(|_| self.rng.bool()) {
            Some((load, combiner)) => {
                emit!(self, "dup | {}{offset}", load.name);
                self.small_expression(ty);
                emit!(self, "{}", combiner.name);
            }
            None => _ = self.small_expression(ty),
        }
        self.canonicalize(ty);
        emit!(self, "{}{offset}", row.name);
    }

    /// Applies a row that the runtime carries out, with small indices and sizes.
    pub fn service(&mut self, result: Option<Type>) {
        let (any, table, list) =
            self.among(&[(Type::Func, "funcs", "func_list"), (Type::Ref, "refs", "ref_list")]);
        let rows =
            ROWS.services.iter().filter(|info| info.results.first().map(|slot| slot.or(any)) == result);
        let Some(info) = self.pick(rows) else { return };
        // Dropping a segment or list makes later copies from it trap.
        let drops = info.params.is_empty() && result.is_none() && !info.operands.is_empty();
        if self.targets.is_empty() || drops && !self.dares() {
            return;
        }
        for slot in info.params {
            match slot.or(any) {
                Type::I32 if !self.dares() => self.masked(7),
                Type::Ptr => emit!(self, "addr buffer | push i64 {} | ptr.add", self.among(&[0, 16])),
                ty => _ = self.expression(ty, 1),
            }
        }
        let operands = info.operands.iter().map(|kind| match kind {
            OperandKind::Table => table.to_owned(),
            OperandKind::Elements => list.to_owned(),
            OperandKind::Segment => "bytes".to_owned(),
            OperandKind::Function => self.targets[self.rng.usize(..self.targets.len())].name.clone(),
            OperandKind::String => self.literal(Type::Str),
            OperandKind::Number => "0".to_owned(),
            _ => panic!("the generator cannot give `{}` an operand of the kind {kind}", info.name),
        });
        let operands = crate::common::values::list(operands);
        emit!(self, "{} {operands}", info.name);
    }
}
