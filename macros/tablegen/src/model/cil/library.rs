//! The classes, fields and methods that IL can name, and the types that are made of them.

use crate::error::{Checked, Locate, Location, Result, lookup, word};
use crate::model::split_list;
use crate::schema::cil::ClassRow;
use crate::table::Table;

#[derive(Clone, Copy, PartialEq)]
pub struct Ty {
    pub class: usize,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    Array,
    Reference,
}

pub struct Class {
    /// What the tables call it.
    pub key: String,
    pub name: String,
    /// For one of .NET's: its assembly and namespace.
    pub home: Option<(String, String)>,
    pub element: Option<u8>,
    pub extends: Option<usize>,
    pub stack: Option<usize>,
    pub modifiers: Vec<&'static str>,
    pub bytes: Option<u32>,
    pub location: Location,
}

pub struct Field {
    pub key: String,
    pub name: String,
    pub class: usize,
    pub ty: Ty,
    pub modifiers: Vec<&'static str>,
}

pub struct Method {
    pub key: String,
    pub name: String,
    pub class: usize,
    pub modifiers: Vec<&'static str>,
    /// Without `this`.
    pub params: Vec<(String, Ty)>,
    pub result: Option<Ty>,
    pub body: Option<Body>,
    pub location: Location,
}

/// IL, as checked.
#[derive(Clone, Default)]
pub struct Body {
    pub locals: Vec<Ty>,
    pub code: Vec<Op>,
}

/// The first number of a pair is that of an instruction.
#[derive(Clone)]
pub enum Op {
    Plain(usize),
    Jump(usize, usize),
    Method(usize, usize),
    Field(usize, usize),
    Type(usize, Ty),
    Label(usize),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    Text(String),
    Fact(usize),
    Load(Variable),
    Store(Variable),
    Address(Variable),
    Return,
    Try,
    Catch(usize),
    EndTry,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variable {
    Argument(usize),
    Local(usize),
    /// What the compiler fills in where it places a sequence: an operand of the AIR instruction, the number of its
    /// position, or the environment.
    Operand(usize),
    Site,
    Environment,
}

impl Method {
    /// The type of `this`, unless it is static.
    pub fn receiver(&self, library: &Library) -> Option<Ty> {
        let shape = if library.is_value(self.class) { Shape::Reference } else { Shape::Plain };
        (!self.modifiers.contains(&"static")).then_some(Ty { class: self.class, shape })
    }
}

#[derive(Default)]
pub struct Library {
    pub classes: Vec<Class>,
    pub fields: Vec<Field>,
    pub methods: Vec<Method>,
}

/// Splits `public static rest` into its modifiers, which must be among `known`, and its last word.
fn modifiers<'a>(text: &'a str, known: &[&'static str]) -> Checked<(Vec<&'static str>, &'a str)> {
    let mut words: Vec<&str> = text.split_whitespace().collect();
    let name = words.pop().ok_or("a name is missing")?;
    Ok((words.into_iter().map(|it| word("modifier", it, known)).collect::<Checked<_>>()?, name))
}

impl Library {
    pub fn of_classes(rows: &[(&Table, &ClassRow)]) -> Result<Library> {
        let mut library = Library::default();
        for (table, row) in rows {
            let modifier = |text: &str| word("modifier", text, &["public", "abstract", "sealed"]);
            let assembly = row.assembly.clone().unwrap_or("mscorlib".to_owned());
            library.classes.push(Class {
                key: row.alias.clone().unwrap_or(row.name.to_string()),
                name: row.name.to_string(),
                home: row.namespace.clone().map(|namespace| (assembly, namespace)),
                element: row.element,
                extends: None,
                stack: None,
                modifiers: table.read_all(&row.modifiers, modifier)?,
                bytes: row.bytes,
                location: table.at(&row.name),
            });
        }
        for (index, (table, row)) in rows.iter().enumerate() {
            let named = |text| table.read_optional(text, |key| library.class(key));
            let root = library.class("object").at(&table.at(&row.name))?;
            let (extends, stack) = (named(&row.extends)?, named(&row.stack)?);
            library.classes[index].extends = extends.or((index != root).then_some(root));
            library.classes[index].stack = stack;
            table.read_all(&row.fields, |text| library.add_field(index, text))?;
            for text in &row.methods {
                library.declare(text, Some(index), table.at(text))?;
            }
        }
        let is_endless = |&class: &usize| library.ancestry(class).nth(rows.len()).is_some();
        match (0..rows.len()).find(is_endless) {
            Some(class) => Err(library.classes[class].location.error("the class extends itself")),
            None => Ok(library),
        }
    }

    fn add_field(&mut self, class: usize, text: &str) -> Checked<()> {
        let (head, ty) = text.split_once(':').ok_or("a field is written `NAME: TYPE`")?;
        let (modifiers, name) = modifiers(head, &["public", "readonly"])?;
        let (key, ty) = (format!("{}.{name}", self.classes[class].key), self.ty(ty.trim())?);
        self.fields.push(Field { key, name: name.to_owned(), class, ty, modifiers });
        Ok(())
    }

    /// Adds a method without a body. Unless its class is given, the declaration names that.
    pub fn declare(&mut self, text: &str, class: Option<usize>, location: Location) -> Result<usize> {
        let method = self.declared(text, class, &location).at(&location)?;
        self.methods.push(method);
        Ok(self.methods.len() - 1)
    }

    fn declared(&self, text: &str, class: Option<usize>, location: &Location) -> Checked<Method> {
        let malformed = || format!("`{text}` is not a declaration such as `static Math.Sqrt(a: f64) -> f64`");
        let (head, rest) = text.split_once('(').ok_or_else(malformed)?;
        let (list, result) = rest.split_once(')').ok_or_else(malformed)?;
        let (modifiers, path) =
            modifiers(head, &["public", "static", "virtual", "override", "opaque", "runtime"])?;
        let (class, name) = match (class, path.split_once('.')) {
            (Some(class), _) => (class, path),
            (None, Some((class, name))) => (self.class(class)?, name),
            (None, None) => return Err(malformed()),
        };
        let param = |text: &str| {
            let (name, ty) = text.split_once(':').unwrap_or(("", text));
            Ok((name.trim().to_owned(), self.ty(ty.trim())?))
        };
        let result = match result.trim() {
            "" => None,
            result => Some(self.ty(result.strip_prefix("->").ok_or_else(malformed)?.trim())?),
        };
        let bare = name.split('/').next().unwrap_or(name);
        Ok(Method {
            key: format!("{}.{name}", self.classes[class].key),
            name: if bare == "new" { ".ctor" } else { bare }.to_owned(),
            class,
            modifiers,
            params: split_list(list).into_iter().map(param).collect::<Checked<_>>()?,
            result,
            body: None,
            location: location.clone(),
        })
    }

    pub fn class(&self, key: &str) -> Checked<usize> {
        lookup("class", key, self.classes.iter().map(|class| class.key.as_str()))
    }

    /// Reads `NAME`, `NAME[]` or `NAME&`.
    pub fn ty(&self, text: &str) -> Checked<Ty> {
        let (key, shape) = match (text.strip_suffix("[]"), text.strip_suffix('&')) {
            (Some(key), _) => (key, Shape::Array),
            (_, Some(key)) => (key, Shape::Reference),
            _ => (text, Shape::Plain),
        };
        Ok(Ty { class: self.class(key)?, shape })
    }

    pub fn spell(&self, types: &[Ty]) -> String {
        let one = |ty: &Ty| match ty.shape {
            Shape::Plain => self.classes[ty.class].key.clone(),
            Shape::Array => format!("{}[]", self.classes[ty.class].key),
            Shape::Reference => format!("{}&", self.classes[ty.class].key),
        };
        format!("({})", Vec::from_iter(types.iter().map(one)).join(", "))
    }

    /// The class, and then each that it extends.
    fn ancestry(&self, class: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(class), |&class| self.classes[class].extends)
    }

    pub fn is_value(&self, class: usize) -> bool {
        let parent = self.classes[class].extends;
        parent.is_some_and(|parent| matches!(&*self.classes[parent].key, "ValueType" | "Enum"))
    }

    /// Whether it points to an object.
    pub fn is_object(&self, ty: Ty) -> bool {
        ty.shape == Shape::Array || ty.shape == Shape::Plain && !self.is_value(ty.class)
    }

    pub fn on_stack(&self, ty: Ty) -> Ty {
        let widened = self.classes[ty.class].stack.filter(|_| ty.shape == Shape::Plain);
        Ty { class: widened.unwrap_or(ty.class), ..ty }
    }

    /// Whether a value of type `given` may stand where `wanted` is declared.
    pub fn fits(&self, given: Ty, wanted: Ty) -> bool {
        let is_root = self.classes[wanted.class].extends.is_none();
        let inherits = given.shape == Shape::Plain && self.ancestry(given.class).any(|it| it == wanted.class);
        self.on_stack(given) == self.on_stack(wanted)
            || wanted.shape == Shape::Plain && self.is_object(given) && (is_root || inherits)
    }
}
