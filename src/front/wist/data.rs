//! The types of records, lists and values that may be missing, each with the way in which its values lie in memory.
//!
//! In AIR all three are a `ref`, which is null for a missing value. A program looks into one only by calling an
//! [`Accessor`], an import that the engine replaces by loads once it has checked what each call is given.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use super::ValueType;
use crate::air::Signature;
use crate::catalog::Type;

/// The room for one member or element in data that Airloom lays out itself.
pub(crate) const CELL_BYTES: usize = 16;

/// The name of the record that stands for JSON of no single type. No text can write it as a type.
pub(crate) const UNTYPED: &str = "untyped JSON";

/// A Rust function that reads something of the value at an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inspector(pub unsafe fn(*const ()) -> u64);

impl PartialEq for Inspector {
    fn eq(&self, other: &Inspector) -> bool {
        std::ptr::fn_addr_eq(self.0, other.0)
    }
}

impl Eq for Inspector {}

/// One step from an address to another, or at last to a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Offset(usize),
    /// To the word that lies there.
    Load,
    Inspect(Inspector),
    /// The value is missing if the address is null.
    MayEnd,
}

/// The steps to the first item of a slice, and to the count of its items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub start: Vec<Step>,
    pub length: Vec<Step>,
}

/// What lies at the address of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// The bytes of its AIR type; for a string, its start and its length. A record or list is that address itself.
    Plain,
    /// The same, but only whole numbers are admitted.
    #[cfg(feature = "json")]
    Whole,
    /// The same, for a decimal that JSON may also give as a string.
    #[cfg(feature = "json")]
    NumberOrText,
    /// An integer of another size or sign than its type.
    Integer { bytes: u8, is_signed: bool },
    /// A string that may change, or has another layout, so that reading copies it.
    Copied(Extent),
    /// A date, whose days this gives.
    #[cfg(feature = "dates")]
    Days(Inspector),
    /// Nothing: the binding with this index has the value, and a bool tells whether it is there.
    Binding(u32),
}

/// The type of a value that may be missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload(Arc<Stored>);

#[derive(Debug, PartialEq, Eq)]
struct Stored {
    storage: Storage,
    ty: ValueType,
}

impl Payload {
    pub(crate) fn new(storage: Storage, ty: ValueType) -> Payload {
        Payload(Arc::new(Stored { storage, ty }))
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    /// Its type when it is there.
    pub fn ty(&self) -> &ValueType {
        &self.0.ty
    }

    /// The type in AIR of the value that tells whether it is there.
    pub(super) fn carrier(&self) -> Type {
        if let Storage::Binding(_) = self.storage() { Type::Bool } else { Type::Ref }
    }
}

/// The way from the address of a record or an element to a value.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub(crate) steps: Vec<Step>,
    pub(crate) payload: Payload,
}

impl Cell {
    pub(crate) fn here(storage: Storage, ty: impl Into<ValueType>) -> Cell {
        Cell { steps: Vec::new(), payload: Payload::new(storage, ty.into()) }
    }

    /// In Airloom's own layout, a cell holds a value, or points to a record or to what may be missing.
    pub(crate) fn own(payload: Payload, is_optional: bool) -> Cell {
        let steps = match payload.ty() {
            _ if is_optional => vec![Step::Load, Step::MayEnd],
            ValueType::Record(_) => vec![Step::Load],
            _ => Vec::new(),
        };
        Cell { steps, payload }
    }

    pub(crate) fn of_type(ty: ValueType) -> Cell {
        match ty {
            ValueType::Optional(payload) => {
                Cell::own(Payload::new(Storage::Plain, payload.ty().clone()), true)
            }
            ty => Cell::own(Payload::new(Storage::Plain, ty), false),
        }
    }

    /// The same as the cell with this index, in a record of Airloom's own layout.
    pub(crate) fn in_record(self, index: usize) -> Cell {
        self.behind(&[Step::Offset(index * CELL_BYTES)])
    }

    /// The same, reached by taking `steps` first.
    pub(crate) fn behind(mut self, steps: &[Step]) -> Cell {
        self.steps.splice(..0, steps.iter().copied());
        self
    }

    pub(crate) fn is_optional(&self) -> bool {
        self.steps.contains(&Step::MayEnd)
    }

    pub(crate) fn value_type(&self) -> ValueType {
        if self.is_optional() { ValueType::Optional(self.payload.clone()) } else { self.payload.ty().clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub name: String,
    pub cell: Cell,
}

/// The members of a Rust struct. They are found at their first use, since a struct may lead back to itself.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Members(OnceLock<Vec<Member>>);

impl Members {
    pub const fn new() -> Members {
        Members(OnceLock::new())
    }
}

/// The type of a record.
#[derive(Clone)]
pub struct RecordType(Record);

#[derive(Clone)]
enum Record {
    Listed(Arc<Listed>),
    OfRust { name: &'static str, members: &'static Members, find: fn() -> Vec<Member> },
}

#[derive(PartialEq, Eq)]
struct Listed {
    name: Option<String>,
    members: Vec<Member>,
}

impl RecordType {
    /// In Airloom's own layout: a cell for each member, in order.
    pub(crate) fn listed(
        name: Option<String>,
        cells: impl IntoIterator<Item = (String, Cell)>,
    ) -> RecordType {
        let cells = cells.into_iter().enumerate();
        let members = cells.map(|(index, (name, cell))| Member { name, cell: cell.in_record(index) });
        RecordType(Record::Listed(Arc::new(Listed { name, members: members.collect() })))
    }

    /// `members` must belong to that one struct.
    pub(crate) fn of_rust(
        name: &'static str,
        members: &'static Members,
        find: fn() -> Vec<Member>,
    ) -> RecordType {
        RecordType(Record::OfRust { name, members, find })
    }

    /// What a parameter or variable can give as its type.
    pub fn name(&self) -> Option<&str> {
        match &self.0 {
            Record::Listed(record) => record.name.as_deref(),
            Record::OfRust { name, .. } => Some(name),
        }
    }

    pub(crate) fn members(&self) -> &[Member] {
        match &self.0 {
            Record::Listed(record) => &record.members,
            Record::OfRust { members, find, .. } => members.0.get_or_init(find),
        }
    }

    #[cfg(feature = "json")]
    pub(crate) fn is_of_rust(&self) -> bool {
        matches!(self.0, Record::OfRust { .. })
    }
}

impl PartialEq for RecordType {
    fn eq(&self, other: &RecordType) -> bool {
        match (&self.0, &other.0) {
            (Record::Listed(a), Record::Listed(b)) => a == b,
            (Record::OfRust { members: a, .. }, Record::OfRust { members: b, .. }) => std::ptr::eq(*a, *b),
            _ => false,
        }
    }
}

impl Eq for RecordType {}

/// Only names count, so that hashing a type does not walk all of it.
impl Hash for RecordType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name(), self.members().len(), self.members().first().map(|member| &member.name)).hash(state);
    }
}

impl Hash for Payload {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty().hash(state);
    }
}

impl Hash for ListType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.element().payload.hash(state);
    }
}

/// Its name, or else its first members.
impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 3;
        if let Some(name) = self.name() {
            return f.write_str(name);
        }
        let names = self.members().iter().map(|member| &*member.name).take(MOST_SHOWN);
        let more = (self.members().len() > MOST_SHOWN).then_some("…");
        write!(f, "{{{}}}", Vec::from_iter(names.chain(more)).join(", "))
    }
}

impl fmt::Debug for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The type of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListType(Arc<Elements>);

#[derive(Debug, PartialEq, Eq)]
struct Elements {
    element: Cell,
    stride: usize,
    extent: Extent,
}

impl ListType {
    /// Its elements lie `stride` bytes apart.
    pub(crate) fn new(element: Cell, stride: usize, extent: Extent) -> ListType {
        ListType(Arc::new(Elements { element, stride, extent }))
    }

    /// In Airloom's own layout: the address of a cell for each element, and their count.
    pub(crate) fn own(element: Cell) -> ListType {
        let extent =
            Extent { start: vec![Step::Load], length: vec![Step::Offset(size_of::<u64>()), Step::Load] };
        ListType::new(element, CELL_BYTES, extent)
    }

    pub(crate) fn element(&self) -> &Cell {
        &self.0.element
    }

    pub(crate) fn stride(&self) -> usize {
        self.0.stride
    }

    pub(crate) fn extent(&self) -> &Extent {
        &self.0.extent
    }
}

impl ValueType {
    /// A record with these members, for a schema.
    pub fn record<Name: Into<String>>(members: impl IntoIterator<Item = (Name, ValueType)>) -> ValueType {
        let cells = members.into_iter().map(|(name, ty)| (name.into(), Cell::of_type(ty)));
        ValueType::Record(RecordType::listed(None, cells))
    }

    /// A list of such elements, for a schema.
    pub fn list(element: impl Into<ValueType>) -> ValueType {
        ValueType::List(ListType::own(Cell::of_type(element.into())))
    }

    /// A value of this type that may be missing, for a schema or a column.
    pub fn optional(ty: impl Into<ValueType>) -> ValueType {
        ValueType::Optional(Cell::of_type(ty.into()).payload)
    }

    /// The type of what a value points to, if it is an address that accessors take. A record or list that may be
    /// missing points to the same as one that is there.
    pub(crate) fn referent(&self) -> Option<&ValueType> {
        match self {
            ValueType::Record(_) | ValueType::List(_) => Some(self),
            ValueType::Optional(payload) if payload.carrier() == Type::Ref => {
                payload.ty().referent().or(Some(self))
            }
            _ => None,
        }
    }
}

/// One way of looking into data. Null is a list of length 0, and a record whose members are all missing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Accessor {
    /// The member with this index.
    Member(RecordType, usize),
    /// The same as a value that may be missing.
    MemberIfAny(RecordType, usize),
    Length(ListType),
    /// Also takes an index, and traps if that is out of range.
    Element(ListType),
    /// A bool, number, date or string that is there.
    Present(Payload),
}

impl Accessor {
    pub fn takes(&self) -> ValueType {
        match self {
            Accessor::Member(record, _) | Accessor::MemberIfAny(record, _) => {
                ValueType::Record(record.clone())
            }
            Accessor::Length(list) | Accessor::Element(list) => ValueType::List(list.clone()),
            Accessor::Present(payload) => ValueType::Optional(payload.clone()),
        }
    }

    pub fn gives(&self) -> ValueType {
        match self {
            Accessor::Member(record, index) => record.members()[*index].cell.value_type(),
            Accessor::MemberIfAny(record, index) => {
                ValueType::Optional(record.members()[*index].cell.payload.clone())
            }
            Accessor::Length(_) => Type::I64.into(),
            Accessor::Element(list) => list.element().value_type(),
            Accessor::Present(payload) => payload.ty().clone(),
        }
    }

    pub fn signature(&self) -> Signature {
        let index = matches!(self, Accessor::Element(_)).then_some(Type::I64);
        Signature::new(Vec::from_iter([Type::Ref].into_iter().chain(index)), [self.gives().air()])
    }

    /// The name of its import, as the program's accessor with this number. The space keeps it apart from functions.
    pub fn import_name(&self, number: usize) -> String {
        let part = match self {
            Accessor::Member(record, index) | Accessor::MemberIfAny(record, index) => {
                &record.members()[*index].name
            }
            Accessor::Length(_) => "length",
            Accessor::Element(_) => "element",
            Accessor::Present(_) => "value",
        };
        format!("{number}: {part}")
    }
}
