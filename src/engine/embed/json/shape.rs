//! What a JSON Schema says of a value, in a form in which the parts of an `allOf` can still be merged.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::catalog::Type;
use crate::front::wist::ValueType;
use crate::front::wist::data::{Cell, ListType, Payload, RecordType, Storage, UNTYPED};

/// The type of a value whose content no rule reads. The loader takes any JSON for a record without members.
pub(super) fn anything() -> Payload {
    Payload::new(Storage::Plain, ValueType::Record(RecordType::listed(Some(UNTYPED.to_owned()), [])))
}

#[derive(Clone)]
pub(super) struct Shape<'a> {
    pub form: Form<'a>,
    pub may_be_null: bool,
}

#[derive(Clone)]
pub(super) enum Form<'a> {
    /// No single type. If another part makes it an object, these members are required.
    Untyped(BTreeSet<&'a str>),
    Scalar(Storage, Type),
    List(Rc<Shape<'a>>),
    /// The record is made once, so that all uses of a definition share it.
    Object(Rc<Object<'a>>, RecordType),
}

#[derive(Clone)]
pub(super) struct Object<'a> {
    pub members: BTreeMap<&'a str, Shape<'a>>,
    pub required: BTreeSet<&'a str>,
}

impl<'a> Object<'a> {
    pub fn cells(&self) -> impl Iterator<Item = (String, Cell)> {
        self.members.iter().map(|(&name, shape)| {
            let is_optional = shape.may_be_null || !self.required.contains(name);
            (name.to_owned(), Cell::own(shape.payload(), is_optional))
        })
    }

    pub fn named(self, name: Option<&str>) -> Form<'a> {
        let record = RecordType::listed(name.map(str::to_owned), self.cells());
        Form::Object(Rc::new(self), record)
    }

    fn says_nothing(&self) -> bool {
        self.members.is_empty() && self.required.is_empty()
    }
}

impl<'a> Shape<'a> {
    pub fn untyped() -> Shape<'a> {
        Shape { form: Form::Untyped(BTreeSet::new()), may_be_null: true }
    }

    fn payload(&self) -> Payload {
        match &self.form {
            Form::Untyped(_) => anything(),
            Form::Scalar(storage, ty) => Payload::new(storage.clone(), (*ty).into()),
            Form::List(element) => {
                let list = ListType::own(Cell::own(element.payload(), element.may_be_null));
                Payload::new(Storage::Plain, ValueType::List(list))
            }
            Form::Object(_, record) => Payload::new(Storage::Plain, ValueType::Record(record.clone())),
        }
    }

    /// The shape of a value that has both. If that takes a new record, it is called `name`, and its members are added
    /// to the count in `types`.
    pub fn and(self, other: Shape<'a>, name: Option<&str>, types: &mut usize) -> Shape<'a> {
        let form = match (self.form, other.form) {
            (Form::Untyped(mut a), Form::Untyped(b)) => {
                a.extend(b);
                Form::Untyped(a)
            }
            (Form::Object(object, _), Form::Untyped(required))
            | (Form::Untyped(required), Form::Object(object, _))
                if !required.is_subset(&object.required) =>
            {
                merged(&object, &Object { members: BTreeMap::new(), required }, types).named(name)
            }
            (form, Form::Untyped(_)) | (Form::Untyped(_), form) => form,
            // A bare `"type": "object"` leaves the other its name, and so its type.
            (form @ Form::Object(..), Form::Object(bare, _)) if bare.says_nothing() => form,
            (Form::Object(bare, _), form @ Form::Object(..)) if bare.says_nothing() => form,
            (Form::Object(a, _), Form::Object(b, _)) => merged(&a, &b, types).named(name),
            (Form::List(a), Form::List(b)) => {
                Form::List(Rc::new(Rc::unwrap_or_clone(a).and(Rc::unwrap_or_clone(b), None, types)))
            }
            (a, b) if a.includes(&b) => b,
            (a, b) if b.includes(&a) => a,
            _ => return Shape::untyped(),
        };
        Shape { form, may_be_null: self.may_be_null && other.may_be_null }
    }
}

impl Form<'_> {
    /// Whether both are scalars, and this admits all that the other does.
    fn includes(&self, other: &Form) -> bool {
        let (Form::Scalar(storage, ty), Form::Scalar(other_storage, other_ty)) = (self, other) else {
            return false;
        };
        match (ty, other_ty) {
            (Type::Dec, Type::Dec) => {
                storage == other_storage
                    || *storage == Storage::NumberOrText
                    || *other_storage == Storage::Whole
            }
            (Type::Str, Type::Date) => true,
            _ => ty == other_ty,
        }
    }
}

fn merged<'a>(a: &Object<'a>, b: &Object<'a>, types: &mut usize) -> Object<'a> {
    let mut all = a.clone();
    all.required.extend(&b.required);
    for (&name, shape) in &b.members {
        let earlier = all.members.remove(name).unwrap_or_else(Shape::untyped);
        all.members.insert(name, earlier.and(shape.clone(), None, types));
    }
    *types += all.members.len();
    all
}
