//! What a function takes and returns: as values, and as the integers and structs that C sees.

use std::borrow::Cow;
use std::fmt::{self, Display};

use crate::catalog::{Type, slots};

/// The C integers that are narrower than the `i32` that holds them: name, bytes, and whether signed.
const NARROW_INTEGERS: [(&str, u32, bool); 4] =
    [("i8", 1, true), ("u8", 1, false), ("i16", 2, true), ("u16", 2, false)];

// In a signature, a value type could not be told from a C integer of the same name.
const _: () = {
    let mut index = 0;
    while index < Type::ALL.len() {
        let is_taken =
            matches!(Type::ALL[index].name().as_bytes(), b"i8" | b"u8" | b"i16" | b"u16" | b"i128");
        assert!(!is_taken, "tables/types.toml: i8, u8, i16, u16 and i128 name the integers of C signatures");
        index += 1;
    }
};

/// The C type of one parameter or result. AIR has no such values: it passes the fields one by one, and a backend
/// puts them together where C is on the other side.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(crate) kind: ShapeKind,
    /// In order of offset, with nested structs flattened.
    pub(crate) fields: Vec<Field>,
    pub(crate) size: u32,
    pub(crate) align: u32,
    spelling: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ShapeKind {
    Scalar,
    I128,
    Struct,
}

/// One value within a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub ty: Type,
    pub offset: u32,
    pub bytes: u32,
    /// Whether it is widened to its type with its sign.
    pub is_signed: bool,
}

impl Field {
    pub fn is_narrow(&self) -> bool {
        self.bytes < self.ty.bytes()
    }
}

impl From<Type> for Shape {
    fn from(ty: Type) -> Shape {
        Shape::scalar(ty.name(), ty, ty.bytes(), false)
    }
}

impl Shape {
    fn scalar(name: &str, ty: Type, bytes: u32, is_signed: bool) -> Shape {
        let fields = vec![Field { ty, offset: 0, bytes, is_signed }];
        Shape { kind: ShapeKind::Scalar, fields, size: bytes, align: bytes, spelling: name.to_owned() }
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        Type::ALL.iter().map(|ty| ty.name()).chain(NARROW_INTEGERS.map(|(name, ..)| name)).chain(["i128"])
    }

    /// A value type; `i8`, `u8`, `i16` or `u16`, each held in an `i32`; or `i128`, held in a low and a high `i64`.
    pub fn named(name: &str) -> Option<Shape> {
        if name == "i128" {
            let halves = Shape::structure([Type::I64; 2]);
            return Some(Shape {
                kind: ShapeKind::I128,
                align: halves.size,
                spelling: name.to_owned(),
                ..halves
            });
        }
        Shape::narrow_integer(name)
            .or_else(|| Type::ALL.iter().find(|ty| ty.name() == name).map(|&ty| ty.into()))
    }

    pub(super) fn narrow_integer(name: &str) -> Option<Shape> {
        let &(_, bytes, is_signed) = NARROW_INTEGERS.iter().find(|(own, ..)| *own == name)?;
        Some(Shape::scalar(name, Type::I32, bytes, is_signed))
    }

    /// A struct of these members, laid out as C does. An array is a struct of its elements.
    pub fn structure(members: impl IntoIterator<Item = impl Into<Shape>>) -> Shape {
        let (mut fields, mut spellings, mut size, mut align) = (Vec::new(), Vec::new(), 0u32, 1);
        for member in members.into_iter().map(Into::<Shape>::into) {
            let start = size.next_multiple_of(member.align);
            fields.extend(member.fields.iter().map(|&field| Field { offset: start + field.offset, ..field }));
            (size, align) = (start + member.size, align.max(member.align));
            spellings.push(member.spelling);
        }
        let (size, spelling) = (size.next_multiple_of(align), format!("struct({})", spellings.join(", ")));
        Shape { kind: ShapeKind::Struct, fields, size, align, spelling }
    }

    pub(crate) fn array(element: &Shape, count: usize) -> Shape {
        Shape { spelling: format!("{element}[{count}]"), ..Shape::structure(vec![element.clone(); count]) }
    }

    /// The values that stand for it.
    pub fn types(&self) -> impl ExactSizeIterator<Item = Type> {
        self.fields.iter().map(|field| field.ty)
    }

    /// Whether its type says all that there is to say of it.
    fn is_plain(&self) -> bool {
        self.kind == ShapeKind::Scalar && !self.fields[0].is_narrow()
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

/// The types that a function takes and returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub(crate) params: Vec<Type>,
    pub(crate) results: Vec<Type>,
    pub(crate) variadic: bool,
    /// Of the parameters and of the results; `None` if each is just its type.
    pub(crate) shapes: Option<Box<[Vec<Shape>; 2]>>,
}

impl Signature {
    /// A signature with these parameters and results.
    pub fn new(params: impl Into<Vec<Type>>, results: impl Into<Vec<Type>>) -> Signature {
        Signature { params: params.into(), results: results.into(), variadic: false, shapes: None }
    }

    /// A signature with structs, `i128` or narrow integers.
    pub fn shaped(params: impl Into<Vec<Shape>>, results: impl Into<Vec<Shape>>) -> Signature {
        let shapes = [params.into(), results.into()];
        let [params, results] =
            shapes.each_ref().map(|shapes| shapes.iter().flat_map(Shape::types).collect());
        let is_plain = shapes.iter().flatten().all(Shape::is_plain);
        Signature { params, results, variadic: false, shapes: (!is_plain).then(|| Box::new(shapes)) }
    }

    /// The same, followed by C's `...`.
    pub fn variadic(self) -> Signature {
        Signature { variadic: true, ..self }
    }

    /// The values that it takes; a struct counts as its fields.
    pub fn params(&self) -> &[Type] {
        &self.params
    }

    /// The values that it returns.
    pub fn results(&self) -> &[Type] {
        &self.results
    }

    pub(crate) fn param_shapes(&self) -> Cow<'_, [Shape]> {
        self.shapes_of(0, &self.params)
    }

    pub(crate) fn result_shapes(&self) -> Cow<'_, [Shape]> {
        self.shapes_of(1, &self.results)
    }

    fn shapes_of(&self, side: usize, types: &[Type]) -> Cow<'_, [Shape]> {
        match &self.shapes {
            Some(shapes) => Cow::Borrowed(&shapes[side]),
            None => types.iter().map(|&ty| ty.into()).collect(),
        }
    }

    /// What C gets back: several results make a struct.
    pub(crate) fn c_result(&self) -> Option<Shape> {
        match &*self.result_shapes() {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(Shape::structure(several.iter().cloned())),
        }
    }

    /// How many values a call takes and gives.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.params.len() + self.results.len()
    }

    /// The slots that its arguments take.
    #[inline]
    pub(crate) fn param_words(&self) -> usize {
        slots::words(&self.params)
    }

    /// The slots that its results take.
    #[inline]
    pub(crate) fn result_words(&self) -> usize {
        slots::words(&self.results)
    }

    /// The slots needed to pass its arguments and, in the same place, its results.
    pub(crate) fn slot_count(&self) -> usize {
        self.param_words().max(self.result_words())
    }

    /// As text, with a name for each value as far as `names` goes.
    pub(crate) fn spelled(&self, names: &[String]) -> String {
        let (mut names, shapes) = (names.iter(), self.param_shapes());
        let params =
            shapes.iter().map(|shape| match &*Vec::from_iter(names.by_ref().take(shape.fields.len())) {
                [] => shape.to_string(),
                [name] if shape.kind == ShapeKind::Scalar => format!("{name}: {shape}"),
                several => format!("({}): {shape}", type_list(several)),
            });
        let params = type_list(&Vec::from_iter(params.chain(self.variadic.then(|| "...".to_owned()))));
        match &*self.result_shapes() {
            [] => format!("({params})"),
            [only] => format!("({params}) -> {only}"),
            several => format!("({params}) -> ({})", type_list(several)),
        }
    }
}

/// Types with commas between them.
pub(crate) fn type_list(types: &[impl Display]) -> String {
    types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.spelled(&[]))
    }
}
