//! JSON Schema to the types of Wist. What says no single type, such as a union, becomes a value that only `has` can look at.
//!
//! Wist's types are finite, so a recursive definition is *cut short*: where it stands within itself, it is untyped.
//! Where that happens depends only on the chain of `$ref`s that leads there, and not on what was read before. If many
//! definitions all lead to each other, there are too many such chains; `$ref`s are then followed only as deeply as the
//! limits allow.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::shape::{Form, Object, Shape};
use super::{DataError, MOST_DEPTH};
use crate::catalog::Type;
use crate::front::wist::data::{Cell, Storage};

/// The most types in a schema, counting each that a `$ref` leads to once for every use.
const MOST_TYPES: usize = 1 << 20;

/// The most uses of definitions that are cut short, each of which is read anew.
const MOST_COPIES: usize = 1 << 12;

/// The deepest nesting of `$ref`s that is tried for a schema which is too large to read in full.
const MOST_TRIED: usize = 16;

/// A definition is known by its address, since a `$ref` can be spelled in several ways.
type Definition = *const Value;

pub(super) fn members(schema: &Value) -> Result<Vec<(String, Cell)>, DataError> {
    let mut reader = Reader::new(schema, usize::MAX);
    let mut root = match reader.read(schema, None) {
        Ok(root) => root,
        Err(error) if reader.is_past_limit => {
            let (deepest, root) =
                deepest_reading(schema).filter(|(reader, _)| reader.has_cycle).ok_or(error)?;
            reader = deepest;
            root
        }
        Err(error) => return Err(error),
    };
    // A definition that is also used outside its cycle keeps its name for that use. Only the first reading has found
    // out which those are, so a second one gives the names.
    if reader.has_cycle {
        reader = Reader { outermost: reader.outermost, ..Reader::new(schema, reader.most_open) };
        root = reader.read(schema, None)?;
    }
    match root.form {
        Form::Object(object, _) => Ok(object.cells().collect()),
        _ => Err(reader.error("it must describe an object, with `properties`")),
    }
}

/// The reading that follows the most `$ref`s within each other, and stays within the limits.
fn deepest_reading(schema: &Value) -> Option<(Reader<'_>, Shape<'_>)> {
    let reading = |most_open| {
        let mut reader = Reader::new(schema, most_open);
        let root = reader.read(schema, None).ok()?;
        Some((reader, root))
    };
    (1..=MOST_TRIED).map_while(reading).last()
}

/// A definition in which nothing is cut short, so that it is the same at each use.
struct Complete<'a> {
    shape: Shape<'a>,
    types: usize,
    /// How many definitions lie within each other in it, itself included.
    height: usize,
}

/// A definition that is being read.
struct Open {
    definition: Definition,
    height: usize,
    /// The index of the outermost open definition that has cut something in this one short.
    cut_by: Option<usize>,
}

struct Reader<'a> {
    root: &'a Value,
    complete: FxHashMap<Definition, Complete<'a>>,
    open: Vec<Open>,
    /// A `$ref` within so many open definitions is cut short.
    most_open: usize,
    /// The definitions that have some use which no other one cuts short.
    outermost: FxHashSet<Definition>,
    /// What counts toward `MOST_TYPES` and `MOST_COPIES`.
    types: usize,
    copies: usize,
    has_cycle: bool,
    is_past_limit: bool,
    /// The steps to the schema in hand.
    path: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn new(root: &'a Value, most_open: usize) -> Reader<'a> {
        Reader {
            root,
            complete: FxHashMap::default(),
            open: Vec::new(),
            most_open,
            outermost: FxHashSet::default(),
            types: 0,
            copies: 0,
            has_cycle: false,
            is_past_limit: false,
            path: Vec::new(),
        }
    }

    fn error(&self, cause: &str) -> DataError {
        let place =
            if self.path.is_empty() { String::new() } else { format!(" at `{}`", self.path.join("/")) };
        DataError { message: format!("the schema cannot be used{place}: {cause}"), position: None }
    }

    fn check_limits(&mut self) -> Result<(), DataError> {
        let cause = if self.path.len() > MOST_DEPTH {
            self.path.truncate(1);
            format!("its nesting is past the limit of {MOST_DEPTH}")
        } else if self.types > MOST_TYPES {
            format!("it has more than {MOST_TYPES} types")
        } else if self.copies > MOST_COPIES {
            format!("it has more than {MOST_COPIES} uses of definitions that lead back to themselves")
        } else {
            return Ok(());
        };
        self.is_past_limit = true;
        Err(self.error(&cause))
    }

    /// As [`Reader::read`], one step further along the path.
    fn within(
        &mut self,
        step: &'a str,
        schema: &'a Value,
        name: Option<&str>,
    ) -> Result<Shape<'a>, DataError> {
        self.path.push(step);
        let shape = self.read(schema, name)?;
        self.path.pop();
        Ok(shape)
    }

    /// `name` is what a record would be called.
    fn read(&mut self, schema: &'a Value, name: Option<&str>) -> Result<Shape<'a>, DataError> {
        self.types += 1;
        self.check_limits()?;
        if !schema.is_object() && !schema.is_boolean() {
            return Err(self.error("a schema is an object"));
        }
        let name = name.or(schema["title"].as_str());
        let mut shape = self.stated(schema, name)?;
        if let Some(reference) = schema["$ref"].as_str() {
            shape = shape.and(self.referred(reference)?, name, &mut self.types);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            shape = shape.and(self.within("allOf", part, name)?, name, &mut self.types);
        }
        // Beside a type, choices only narrow down its values.
        if let (Form::Untyped(_), Some((key, choices))) = (&shape.form, choices_of(schema)) {
            shape = shape.and(self.choice(key, choices, name)?, name, &mut self.types);
        }
        shape.may_be_null |= schema["nullable"] == true;
        self.check_limits()?;
        Ok(shape)
    }

    /// The names of the types that it allows, in order. None if it does not say.
    fn kinds(&self, schema: &'a Value) -> Result<Vec<&'a str>, DataError> {
        let kind_of = |value: &Value| match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) | Value::Object(_) => "untyped",
        };
        let names = |all: &'a [Value]| all.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
        let kinds = match (&schema["type"], &schema["enum"], schema.get("const")) {
            (Value::Array(all), ..) => names(all),
            (Value::Null, Value::Array(values), _) => Some(values.iter().map(kind_of).collect()),
            (Value::Null, _, Some(value)) => Some(vec![kind_of(value)]),
            (Value::Null, ..) if schema.get("properties").is_some() => Some(vec!["object"]),
            (Value::Null, ..) => Some(Vec::from_iter(schema.get("items").map(|_| "array"))),
            (one, ..) => names(std::slice::from_ref(one)),
        };
        let mut kinds = kinds.ok_or_else(|| self.error("`type` is a name, or a list of names"))?;
        kinds.sort_unstable();
        kinds.dedup();
        Ok(kinds)
    }

    /// What a schema says by itself, without those that it refers to or combines.
    fn stated(&mut self, schema: &'a Value, name: Option<&str>) -> Result<Shape<'a>, DataError> {
        let mut kinds = self.kinds(schema)?;
        let may_be_null = kinds.contains(&"null");
        kinds.retain(|&kind| kind != "null");
        let form = match kinds[..] {
            [] => {
                let required = required_of(schema).unwrap_or_default();
                return Ok(Shape { form: Form::Untyped(required), may_be_null: true });
            }
            ["array"] => {
                let items = schema
                    .get("items")
                    .filter(|items| !items.is_array() && schema.get("prefixItems").is_none());
                let element =
                    items.map_or(Ok(Shape::untyped()), |items| self.within("items", items, None))?;
                Form::List(Rc::new(element))
            }
            ["object"] => self.object(schema)?.named(name),
            _ => match (scalar(&kinds, schema["format"] == "date"), &kinds[..]) {
                (Some(form), _) => form,
                (None, &[kind]) if kind != "untyped" => {
                    return Err(self.error(&format!("there is no type `{kind}`")));
                }
                (None, _) => return Ok(Shape::untyped()),
            },
        };
        Ok(Shape { form, may_be_null })
    }

    fn object(&mut self, schema: &'a Value) -> Result<Object<'a>, DataError> {
        let required = required_of(schema).ok_or_else(|| self.error("`required` is a list of names"))?;
        let mut members = BTreeMap::new();
        for (member, schema) in schema["properties"].as_object().into_iter().flatten() {
            members.insert(member.as_str(), self.within(member, schema, None)?);
        }
        Ok(Object { members, required })
    }

    /// Has a type if only one of the choices is not null, or if all are scalars that one type holds.
    fn choice(
        &mut self,
        key: &'a str,
        choices: &'a [Value],
        name: Option<&str>,
    ) -> Result<Shape<'a>, DataError> {
        let is_null = |choice| self.kinds(choice).is_ok_and(|kinds| kinds == ["null"]);
        let others = Vec::from_iter(choices.iter().filter(|&choice| !is_null(choice)));
        let [only] = others[..] else { return Ok(self.union(choices).unwrap_or_else(Shape::untyped)) };
        let shape = self.within(key, only, name)?;
        Ok(Shape { may_be_null: shape.may_be_null || choices.len() > 1, ..shape })
    }

    /// The scalar that holds each of the choices. It looks into no object, so a union of those costs little.
    fn union(&mut self, choices: &'a [Value]) -> Option<Shape<'a>> {
        let (mut pending, mut seen) = (Vec::from_iter(choices), FxHashSet::default());
        let (mut kinds, mut strings, mut may_be_null) = (BTreeSet::new(), Vec::new(), false);
        while let Some(choice) = pending.pop() {
            self.types += 1;
            if !seen.insert(ptr::from_ref(choice)) {
                continue;
            }
            let own = self.kinds(choice).ok()?;
            may_be_null |= choice["nullable"] == true;
            if !own.is_empty() {
                strings.extend(own.contains(&"string").then_some(choice));
                kinds.extend(own);
            } else if let Some(reference) = choice["$ref"].as_str() {
                pending.push(self.root.pointer(&pointer_of(reference)?)?);
            } else if let Some((_, inner)) = choices_of(choice) {
                pending.extend(inner);
            } else {
                pending.push(choice["allOf"].get(0)?);
            }
        }
        may_be_null |= kinds.remove("null");
        let form = match Vec::from_iter(kinds)[..] {
            // This is how pydantic describes a `Decimal`.
            ["number", "string"] if strings.iter().all(|it| it["pattern"].is_string()) => {
                Form::Scalar(Storage::NumberOrText, Type::Dec)
            }
            ref kinds => scalar(kinds, strings.iter().all(|it| it["format"] == "date"))?,
        };
        Some(Shape { form, may_be_null })
    }

    /// The shape of the definition that a `$ref` leads to.
    fn referred(&mut self, reference: &'a str) -> Result<Shape<'a>, DataError> {
        let Some(pointer) = pointer_of(reference) else { return Ok(Shape::untyped()) };
        let target = self.root.pointer(&pointer);
        let target =
            target.ok_or_else(|| self.error(&format!("`{reference}` is not a place in this same schema")))?;
        let (definition, depth) = (ptr::from_ref(target), self.open.len());
        let again = self.open.iter().position(|open| open.definition == definition);
        if again.is_some() || depth == self.most_open {
            self.has_cycle |= again.is_some();
            self.note(1, again.or(Some(0)));
            return Ok(Shape::untyped());
        }
        if let Some(known) = self.complete.get(&definition).filter(|it| depth + it.height <= self.most_open) {
            let (shape, height) = (known.shape.clone(), known.height);
            self.types += known.types;
            self.note(height, None);
            return Ok(shape);
        }
        let name = pointer.rsplit_once('/').map(|(_, last)| last);
        let before = self.types;
        self.open.push(Open { definition, height: 1, cut_by: None });
        let mut shape = self.within(reference, target, name)?;
        let Open { height, cut_by, .. } = self.open.pop().expect("it was pushed above");
        self.note(height, cut_by);
        let Some(cut_by) = cut_by else {
            let types = self.types - before;
            self.complete.insert(definition, Complete { shape: shape.clone(), types, height });
            return Ok(shape);
        };
        self.copies += 1;
        if cut_by >= depth {
            self.outermost.insert(definition);
        } else if let Form::Object(object, record) = &shape.form
            && self.outermost.contains(&definition)
        {
            // This use is cut shorter than the outermost one, so it is another type and needs another name.
            let name = record.name().map(|name| format!("nested {name}"));
            shape.form = Object::clone(object).named(name.as_deref());
        }
        Ok(shape)
    }

    /// Tells the innermost open definition of one that it uses.
    fn note(&mut self, height: usize, cut_by: Option<usize>) {
        if let Some(open) = self.open.last_mut() {
            open.height = open.height.max(height + 1);
            open.cut_by = open.cut_by.into_iter().chain(cut_by).min();
        }
    }
}

fn choices_of(schema: &Value) -> Option<(&'static str, &[Value])> {
    ["anyOf", "oneOf"].into_iter().find_map(|key| Some((key, schema[key].as_array()?.as_slice())))
}

/// `None` if it is malformed.
fn required_of(schema: &Value) -> Option<BTreeSet<&str>> {
    match &schema["required"] {
        Value::Null => Some(BTreeSet::new()),
        names => names.as_array()?.iter().map(Value::as_str).collect(),
    }
}

/// The scalar that holds all of these kinds, which are in order.
fn scalar<'a>(kinds: &[&str], is_date: bool) -> Option<Form<'a>> {
    Some(match kinds {
        ["boolean"] => Form::Scalar(Storage::Plain, Type::Bool),
        ["number"] | ["integer", "number"] => Form::Scalar(Storage::Plain, Type::Dec),
        ["integer"] => Form::Scalar(Storage::Whole, Type::Dec),
        ["string"] => Form::Scalar(Storage::Plain, if is_date { Type::Date } else { Type::Str }),
        _ => return None,
    })
}

/// The JSON Pointer in a `$ref`, with its percent escapes decoded. `None` if it names another document or an anchor.
fn pointer_of(reference: &str) -> Option<String> {
    let fragment = reference.strip_prefix('#').filter(|it| it.is_empty() || it.starts_with('/'))?;
    let mut pieces = fragment.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(escaped) => bytes.extend([escaped].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
