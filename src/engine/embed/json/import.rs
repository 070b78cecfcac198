//! JSON Schema to the types of Wist. What says no single type, such as a union, becomes a value that only `has` can look at.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::{DataError, MOST_DEPTH};
use crate::catalog::Type;
use crate::front::wist::ValueType;
use crate::front::wist::data::{Cell, ListType, Payload, RecordType, Storage};

/// The most types in a schema, counting each that a `$ref` leads to once for every use.
const MOST_TYPES: usize = 1 << 20;

/// The type of a value whose content no rule reads. The loader takes any JSON for a record without members.
pub(super) fn anything() -> Payload {
    Payload::new(Storage::Plain, ValueType::Record(RecordType::listed(Some("untyped JSON".to_owned()), [])))
}

pub(super) fn members(schema: &Value) -> Result<Vec<(String, Cell)>, DataError> {
    let mut reader = Reader { root: schema, referred: FxHashMap::default(), types: 0, path: Vec::new() };
    let root = reader.read(schema, None)?.payload;
    match root.ty() {
        ValueType::Record(record) if root != anything() => {
            let own = |cell: &Cell| Cell::own(cell.payload.clone(), cell.is_optional());
            Ok(record.members().iter().map(|member| (member.name.clone(), own(&member.cell))).collect())
        }
        _ => Err(reader.error("it must describe an object, with `properties`")),
    }
}

#[derive(Clone)]
struct Described {
    payload: Payload,
    may_be_null: bool,
}

impl Described {
    fn of(storage: Storage, ty: impl Into<ValueType>) -> Described {
        Described { payload: Payload::new(storage, ty.into()), may_be_null: false }
    }

    fn untyped() -> Described {
        Described { payload: anything(), may_be_null: true }
    }
}

struct Reader<'a> {
    root: &'a Value,
    /// What each `$ref` stands for, and its count of types; `None` while it is being read.
    referred: FxHashMap<&'a str, Option<(Described, usize)>>,
    types: usize,
    /// The steps to the schema in hand.
    path: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn error(&self, cause: &str) -> DataError {
        let place =
            if self.path.is_empty() { String::new() } else { format!(" at `{}`", self.path.join("/")) };
        DataError { message: format!("the schema cannot be used{place}: {cause}"), position: None }
    }

    fn within(
        &mut self,
        step: &'a str,
        schema: &'a Value,
        name: Option<&str>,
    ) -> Result<Described, DataError> {
        self.path.push(step);
        let described = self.read(schema, name)?;
        self.path.pop();
        Ok(described)
    }

    /// `name` is what a record would be called.
    fn read(&mut self, schema: &'a Value, name: Option<&str>) -> Result<Described, DataError> {
        self.types += 1;
        if self.path.len() > MOST_DEPTH {
            self.path.truncate(1);
            return Err(self.error(&format!("its nesting is past the limit of {MOST_DEPTH}")));
        } else if self.types > MOST_TYPES {
            return Err(self.error(&format!("it has more than {MOST_TYPES} types")));
        } else if !schema.is_object() && !schema.is_boolean() {
            return Err(self.error("a schema is an object"));
        }
        let choices =
            ["anyOf", "oneOf", "allOf"].into_iter().find_map(|key| Some((key, schema[key].as_array()?)));
        let mut described = match (schema["$ref"].as_str(), choices, self.kinds(schema)?) {
            (Some(reference), ..) => self.referred(reference)?,
            (_, Some((key, choices)), kinds) if kinds.is_empty() => self.choice(key, choices, name)?,
            (.., kinds) => {
                let mut described = match Vec::from_iter(kinds.iter().filter(|&&kind| kind != "null"))[..] {
                    [kind] => self.typed(kind, schema, name)?,
                    [&"integer", &"number"] => self.typed("number", schema, name)?,
                    _ => Described::untyped(),
                };
                described.may_be_null |= kinds.contains(&"null");
                described
            }
        };
        described.may_be_null |= schema["nullable"] == true;
        Ok(described)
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

    fn typed(&mut self, kind: &str, schema: &'a Value, name: Option<&str>) -> Result<Described, DataError> {
        Ok(match kind {
            "boolean" => Described::of(Storage::Plain, Type::Bool),
            "number" => Described::of(Storage::Plain, Type::Dec),
            "integer" => Described::of(Storage::Whole, Type::Dec),
            "string" if schema["format"] == "date" => Described::of(Storage::Plain, Type::Date),
            "string" => Described::of(Storage::Plain, Type::Str),
            "array" => {
                let items = schema
                    .get("items")
                    .filter(|items| !items.is_array() && schema.get("prefixItems").is_none());
                let element =
                    items.map_or(Ok(Described::untyped()), |items| self.within("items", items, None))?;
                let list = ListType::own(Cell::own(element.payload, element.may_be_null));
                Described::of(Storage::Plain, ValueType::List(list))
            }
            "object" => self.record(schema, name)?,
            "untyped" => Described::untyped(),
            _ => return Err(self.error(&format!("there is no type `{kind}`"))),
        })
    }

    fn record(&mut self, schema: &'a Value, name: Option<&str>) -> Result<Described, DataError> {
        let required: Option<FxHashSet<&str>> = match &schema["required"] {
            Value::Null => Some(FxHashSet::default()),
            names => names.as_array().and_then(|names| names.iter().map(Value::as_str).collect()),
        };
        let required = required.ok_or_else(|| self.error("`required` is a list of names"))?;
        let mut cells = Vec::new();
        for (member, schema) in schema["properties"].as_object().into_iter().flatten() {
            let Described { payload, may_be_null } = self.within(member, schema, None)?;
            cells.push((member.clone(), Cell::own(payload, may_be_null || !required.contains(&**member))));
        }
        let name = name.or(schema["title"].as_str()).map(str::to_owned);
        Ok(Described::of(Storage::Plain, ValueType::Record(RecordType::listed(name, cells))))
    }

    /// Has a type if only one of the choices is not null.
    fn choice(
        &mut self,
        key: &'a str,
        choices: &'a [Value],
        name: Option<&str>,
    ) -> Result<Described, DataError> {
        let others = Vec::from_iter(choices.iter().filter(|choice| choice["type"] != "null"));
        let [only] = others[..] else { return Ok(Described::untyped()) };
        let described = self.within(key, only, name)?;
        Ok(Described { may_be_null: described.may_be_null || choices.len() > 1, ..described })
    }

    /// A schema that leads back to itself is untyped the second time.
    fn referred(&mut self, reference: &'a str) -> Result<Described, DataError> {
        match self.referred.get(reference) {
            Some(Some((described, types))) => {
                self.types += types;
                return Ok(described.clone());
            }
            Some(None) => return Ok(Described::untyped()),
            None => self.referred.insert(reference, None),
        };
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let target =
            target.ok_or_else(|| self.error(&format!("`{reference}` is not a place in this same schema")))?;
        let before = self.types;
        let described = self.within(reference, target, reference.rsplit_once('/').map(|it| it.1))?;
        self.referred.insert(reference, Some((described.clone(), self.types - before)));
        Ok(described)
    }
}
