//! Everything in a module but its code. SSA modules and running programs share it.

use rustc_hash::FxHashMap;

use super::{Data, Imm, Locations, Signature, Symbol};
use crate::base::{IdVec, ids};
use crate::catalog::{Constant, OperandKind, Type};
use crate::diag::{Location, Pos};

ids! {
    /// A function, defined or imported.
    pub struct FunctionId;
    /// A signature. Within a module, equal signatures have equal ids.
    pub struct SignatureId;
    /// An external binding.
    pub struct BindingId;
    /// A global.
    pub struct GlobalId;
    /// Raw bytes with an address.
    pub struct DataId;
    /// A table of `func` or `ref` values.
    pub struct TableId;
    /// Bytes that `memory.init` copies from.
    pub struct SegmentId;
    /// Values that `table.init` copies from.
    pub struct ElementsId;
    /// A kind of exception.
    pub struct TagId;
    /// A string literal or annotation.
    pub(crate) struct StringId;
}

/// Who else can see a declaration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Only this module.
    #[default]
    Private,
    /// The host and other modules, by its name.
    Export,
    /// It is defined elsewhere, and supplied when the module is instantiated.
    Import,
}

/// The size of a memory in pages, or of a table in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// The size at the start.
    pub min: u32,
    /// The size that it cannot grow past.
    pub max: Option<u32>,
}

impl Size {
    /// Starts at `min`, and may grow to `max`, or with `None` to the limit.
    pub const fn new(min: u32, max: Option<u32>) -> Size {
        Size { min, max }
    }
}

/// An item of an element list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// Null.
    Null,
    /// A function.
    Function(FunctionId),
    /// The value that a global has when the module is instantiated.
    Global(GlobalId),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Function {
    pub name: String,
    pub signature: SignatureId,
    pub linkage: Linkage,
    /// For an import: its results depend on its arguments alone, and it changes nothing.
    pub pure: bool,
    /// For a variadic function, once a backend has lowered it: the one with its code, which takes a list last.
    pub with_list: Option<FunctionId>,
    pub pos: Pos,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    pub name: String,
    pub ty: Type,
    /// Where its value lies, in bytes from the start of the host's bindings.
    pub offset: u32,
}

impl Binding {
    /// The offset at which its slots end.
    pub fn end(&self) -> u32 {
        self.offset + (self.ty.words() * size_of::<u64>()) as u32
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Global {
    pub name: String,
    /// For an import, only the type counts.
    pub initial: Constant,
    /// Whether each thread has a value of its own.
    pub is_per_thread: bool,
    pub linkage: Linkage,
    pub pos: Pos,
}

/// Bytes to fill a memory from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Segment {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub bytes: Vec<u8>,
}

/// A kind of exception.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tag {
    /// Its name.
    pub name: String,
    /// The values that its exceptions hold.
    pub types: Vec<Type>,
    /// Who else can see it.
    pub linkage: Linkage,
    /// Where it is declared.
    pub pos: Pos,
    /// What `exn.new` and `exn.values` take and give.
    pub(crate) new: SignatureId,
    pub(crate) values: SignatureId,
}

impl Tag {
    /// Whether its values fit in an `exn` beside the tag's own number, so that nothing need be kept for them.
    pub(crate) fn is_small(&self) -> bool {
        matches!(self.types[..], [] | [Type::I32 | Type::F32])
    }
}

/// The memory, or a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Storage {
    /// Its name.
    pub name: String,
    /// A table's element type.
    pub ty: Type,
    /// How large it starts, and may grow.
    pub size: Size,
    /// Who else can see it.
    pub linkage: Linkage,
    /// Where it is declared.
    pub pos: Pos,
}

/// Values to fill a table from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Elements {
    /// Its name.
    pub name: String,
    /// The type of the values.
    pub ty: Type,
    /// The values.
    pub items: Vec<Element>,
    /// Where it is declared.
    pub pos: Pos,
}

/// The export that a WASI command runs.
pub(crate) const COMMAND_ENTRY: &str = "_start";

/// The size of a page of sandboxed memory.
pub(crate) const PAGE_BYTES: u64 = 1 << 16;

/// A module's bindings, functions, globals, data, memory and tables.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    pub(crate) bindings: IdVec<BindingId, Binding>,
    pub(crate) functions: IdVec<FunctionId, Function>,
    pub(crate) signatures: IdVec<SignatureId, Signature>,
    pub(crate) globals: IdVec<GlobalId, Global>,
    pub(crate) data: IdVec<DataId, Data>,
    pub(crate) tags: IdVec<TagId, Tag>,
    pub(crate) locations: Locations,
    pub(crate) strings: IdVec<StringId, String>,
    pub(crate) memory: Option<Storage>,
    pub(crate) tables: IdVec<TableId, Storage>,
    pub(crate) segments: IdVec<SegmentId, Segment>,
    pub(crate) elements: IdVec<ElementsId, Elements>,
    /// The top-level instructions. The verifier infers their result.
    pub(crate) main: Option<FunctionId>,
    /// WebAssembly gives the name `main` no meaning, and its positions are offsets in the binary.
    pub(crate) is_from_wasm: bool,
    /// Whether it has top-level code, and its own code uses the export `main`.
    pub(crate) runs_main_itself: bool,
    signature_ids: FxHashMap<Signature, SignatureId>,
}

impl Declarations {
    /// The name and type of each external binding, in argument order.
    pub fn bindings(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.bindings.iter().map(|binding| (binding.name.as_str(), binding.ty))
    }

    /// The id of each binding, in the same order.
    pub fn binding_ids(&self) -> impl Iterator<Item = BindingId> {
        self.bindings.ids()
    }

    /// Every function, with its name and linkage.
    pub fn functions(&self) -> impl Iterator<Item = (FunctionId, &str, Linkage)> {
        self.functions.entries().map(|(id, function)| (id, function.name.as_str(), function.linkage))
    }

    /// Who else can see a function.
    pub fn linkage(&self, function: FunctionId) -> Option<Linkage> {
        self.functions.get(function).map(|function| function.linkage)
    }

    /// Whether a function is an import whose results depend on its arguments alone, and that changes nothing.
    pub fn is_pure(&self, function: FunctionId) -> bool {
        self.functions.get(function).is_some_and(|function| function.pure)
    }

    /// Every global, with its name, its first value and its linkage. Of an import's value, only the type counts.
    pub fn globals(&self) -> impl Iterator<Item = (GlobalId, &str, Constant, Linkage)> {
        self.globals.entries().map(|(id, global)| (id, global.name.as_str(), global.initial, global.linkage))
    }

    /// All data.
    pub fn data(&self) -> impl Iterator<Item = (DataId, &Data)> {
        self.data.entries()
    }

    /// Every tag.
    pub fn tags(&self) -> impl Iterator<Item = (TagId, &Tag)> {
        self.tags.entries()
    }

    /// Whether each thread has a value of its own of a global.
    pub fn is_per_thread(&self, global: GlobalId) -> bool {
        self.globals.get(global).is_some_and(|global| global.is_per_thread)
    }

    /// The place in the language's own source that `loc` gave to the instructions with this position.
    pub fn location(&self, pos: Pos) -> Option<&Location> {
        self.locations.get(pos)
    }

    /// The sandboxed memory.
    pub fn memory(&self) -> Option<&Storage> {
        self.memory.as_ref()
    }

    /// Every table.
    pub fn tables(&self) -> impl Iterator<Item = (TableId, &Storage)> {
        self.tables.entries()
    }

    /// Every segment.
    pub fn segments(&self) -> impl Iterator<Item = (SegmentId, &Segment)> {
        self.segments.entries()
    }

    /// Every list of elements.
    pub fn elements(&self) -> impl Iterator<Item = (ElementsId, &Elements)> {
        self.elements.entries()
    }

    /// The signature that an indirect call names.
    pub fn signature(&self, signature: SignatureId) -> Option<&Signature> {
        self.signatures.get(signature)
    }

    /// The function made of the top-level instructions.
    pub fn main(&self) -> Option<FunctionId> {
        self.main
    }

    /// Whether it is a command, which prints for itself: it exports `_start`, and its program yields nothing.
    pub fn is_command(&self) -> bool {
        self.main.is_some_and(|main| self.signature_of(main).results.is_empty())
            && self.functions().any(|(_, name, linkage)| name == COMMAND_ENTRY && linkage == Linkage::Export)
    }

    /// The signature of one of this module's functions.
    #[inline]
    pub fn signature_of(&self, function: FunctionId) -> &Signature {
        &self.signatures[self.functions[function].signature]
    }

    #[inline]
    pub(crate) fn is_import(&self, function: FunctionId) -> bool {
        self.functions[function].linkage == Linkage::Import
    }

    /// Whether the function exists and is not the program, which nothing can name.
    pub(super) fn can_name(&self, function: FunctionId) -> bool {
        self.functions.get(function).is_some() && self.main != Some(function)
    }

    /// What `any` stands for in an intrinsic whose first operand is of this kind.
    #[inline]
    pub(crate) fn type_of(&self, kind: OperandKind, imm: Imm) -> Option<Type> {
        match kind {
            OperandKind::Binding => Some(self.bindings[imm.id()].ty),
            OperandKind::Global => Some(self.globals[imm.id()].initial.ty),
            OperandKind::Table => Some(self.tables[imm.id()].ty),
            _ => None,
        }
    }

    pub(crate) fn intern(&mut self, signature: Signature) -> SignatureId {
        let entry = self.signature_ids.entry(signature);
        *entry.or_insert_with_key(|signature| self.signatures.add(signature.clone()))
    }

    /// The name and position of anything but a slot.
    pub(crate) fn name_of(&self, symbol: Symbol) -> Option<(&str, Pos)> {
        match symbol {
            Symbol::Slot(_) => None,
            Symbol::Data(id) => self.data.get(id).map(|it| (&*it.name, it.pos)),
            Symbol::Global(id) => self.globals.get(id).map(|it| (&*it.name, it.pos)),
            Symbol::Function(id) => self.functions.get(id).map(|it| (&*it.name, it.pos)),
        }
    }

    pub(crate) fn linkage_of(&self, symbol: Symbol) -> Linkage {
        match symbol {
            Symbol::Slot(_) => Linkage::Private,
            Symbol::Data(data) => self.data[data].linkage,
            Symbol::Global(global) => self.globals[global].linkage,
            Symbol::Function(function) => self.functions[function].linkage,
        }
    }

    /// Whether anything that it declares can hold an `exn`, so that one may outlive the function that caught or made it.
    pub(crate) fn passes_exceptions(&self) -> bool {
        let signatures = self.functions.iter().map(|it| &self.signatures[it.signature]);
        (signatures.flat_map(|it| it.params.iter().chain(&it.results)))
            .chain(self.tags.iter().flat_map(|it| &it.types))
            .chain(self.globals.iter().map(|it| &it.initial.ty))
            .chain(self.bindings.iter().map(|it| &it.ty))
            .chain(self.tables.iter().map(|it| &it.ty))
            .any(|&ty| ty == Type::Exn)
    }

    /// How messages refer to a function.
    pub(crate) fn describe(&self, function: FunctionId) -> String {
        if self.main == Some(function) {
            "the program".to_owned()
        } else {
            format!("`{}`", self.functions[function].name)
        }
    }
}
