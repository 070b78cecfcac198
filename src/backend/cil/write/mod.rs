//! An assembly as the bytes of a file (ECMA-335, partition II).

mod attributes;
mod body;
mod image;
mod metadata;

use rustc_hash::FxHashMap;

use self::metadata::{Cell, Coding, Metadata, Table, Token, compress};
use super::assembly::{Assembly, Used};
use super::il::*;
use crate::diag::{Code, Diagnostic};

/// .NET refuses a class with some 65,000 fields or methods.
const MOST_MEMBERS: usize = 65_000;

fn align(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
}

fn too_many(what: &str) -> Diagnostic {
    Diagnostic::new(Code::Limit, format!("the program has too many {what} for a .NET assembly"))
}

/// The row of each class and member, and the metadata that they are rows of.
struct Tokens<'a> {
    assembly: &'a Assembly,
    metadata: Metadata,
    classes: FxHashMap<ClassId, Token>,
    fields: FxHashMap<FieldId, Token>,
    methods: FxHashMap<MethodId, Token>,
    /// `None` for one that the heap has no room for.
    strings: FxHashMap<TextId, Option<u32>>,
}

pub fn bytes(assembly: &Assembly) -> Result<Vec<u8>, Diagnostic> {
    let (used, mut bodies) = (assembly.used(), Vec::new());
    let (classes, fields, methods, strings) = Default::default();
    let mut tokens = Tokens { assembly, metadata: Metadata::default(), classes, fields, methods, strings };
    tokens.add_identity();
    tokens.number(&used);
    for &class in used.classes.iter().filter(|&&class| assembly.is_own(class)) {
        tokens.define_class(class, &used, &mut bodies)?;
    }
    if tokens.strings.values().any(Option::is_none) {
        return Err(too_many("strings"));
    }
    let entry = assembly.entry.map_or(0, |entry| tokens.method(entry).into());
    let metadata = tokens.metadata.into_bytes(&bodies);
    image::write(&bodies, &metadata, entry).ok_or_else(|| too_many("instructions"))
}

impl Tokens<'_> {
    fn class(&self, class: ClassId) -> u32 {
        self.classes[&class].into()
    }

    fn field(&self, field: FieldId) -> Token {
        self.fields[&field]
    }

    fn method(&self, method: MethodId) -> Token {
        self.methods[&method]
    }

    fn string(&mut self, text: TextId) -> u32 {
        self.strings
            .entry(text)
            .or_insert_with(|| self.metadata.literal(self.assembly.text(text)))
            .unwrap_or(0)
    }

    fn add_identity(&mut self) {
        const SHA1: Cell = Cell::U32(0x8004);
        let (metadata, zero) = (&mut self.metadata, Cell::U16(0));
        let [file, name, module, empty] =
            [&format!("{}.dll", self.assembly.name), &self.assembly.name, "<Module>", ""]
                .map(|it| metadata.name(it));
        // The third column is the first entry of the heap of ids.
        metadata.add(Table::Module, [zero, file, Cell::U16(1), zero, zero]);
        metadata
            .add(Table::Assembly, [SHA1, zero, zero, zero, zero, Cell::U32(0), Cell::Blob(0), name, empty]);
        let no_base = Cell::Coded(&Coding::TYPE_DEF_OR_REF, Token(Table::TypeDef, 0));
        let [fields, methods] = [Table::Field, Table::MethodDef].map(|table| Cell::Row(Token(table, 1)));
        metadata.add(Table::TypeDef, [Cell::U32(0), module, empty, no_base, fields, methods]);
    }

    /// Adds the rows for what is .NET's, and settles those that the assembly's own will have.
    fn number(&mut self, used: &Used) {
        const FRAMEWORK_KEY: [u8; 8] = [0xb7, 0x7a, 0x5c, 0x56, 0x19, 0x34, 0xe0, 0x89];
        let (assembly, mut references) = (self.assembly, FxHashMap::default());
        let mut own_classes = (2..).map(|row| Token(Table::TypeDef, row));
        for &id in &used.classes {
            let (class, metadata) = (assembly.class(id), &mut self.metadata);
            let Some(home) = class.home else {
                self.classes.extend(own_classes.next().map(|token| (id, token)));
                continue;
            };
            let scope = *references.entry(home.assembly).or_insert_with(|| {
                let version = [4, 0, 0, 0].map(Cell::U16);
                let (key, name) = (metadata.blob(&FRAMEWORK_KEY), metadata.name(home.assembly));
                let rest = [Cell::U32(0), key, name, Cell::Name(0), Cell::Blob(0)];
                metadata.add(Table::AssemblyRef, [&version[..], &rest].concat())
            });
            let (name, namespace) = (metadata.name(class.name), metadata.name(home.namespace));
            let row = [Cell::Coded(&Coding::RESOLUTION_SCOPE, scope), name, namespace];
            self.classes.insert(id, metadata.add(Table::TypeRef, row));
        }
        self.fields.extend(used.fields.iter().copied().zip((1..).map(|row| Token(Table::Field, row))));
        let (own, others): (Vec<_>, Vec<_>) =
            used.methods.iter().partition(|&&it| assembly.is_own(assembly.method(it).class));
        self.methods.extend(own.into_iter().zip((1..).map(|row| Token(Table::MethodDef, row))));
        for id in others {
            let method = assembly.method(id);
            let parent = Cell::Coded(&Coding::MEMBER_REF_PARENT, self.classes[&method.class]);
            let row = [parent, self.metadata.name(assembly.text(method.name)), self.method_signature(method)];
            self.methods.insert(id, self.metadata.add(Table::MemberRef, row));
        }
    }

    /// A signature that starts with `head`, and goes on with these types, of which `None` is `void`.
    fn signature(&mut self, mut head: Vec<u8>, types: impl IntoIterator<Item = Option<Ty>>) -> Cell {
        const VOID: u8 = 0x01;
        const BY_REFERENCE: u8 = 0x10;
        const VALUE_TYPE: u8 = 0x11;
        const CLASS: u8 = 0x12;
        const ARRAY: u8 = 0x1d;
        for ty in types {
            let Some(Ty { class: id, shape }) = ty else {
                head.push(VOID);
                continue;
            };
            head.extend(match shape {
                Shape::Plain => None,
                Shape::Array => Some(ARRAY),
                Shape::Reference => Some(BY_REFERENCE),
            });
            let class = self.assembly.class(id);
            head.push(class.element.unwrap_or(if class.is_value { VALUE_TYPE } else { CLASS }));
            if class.element.is_none() {
                compress(&mut head, Coding::TYPE_DEF_OR_REF.encode(self.classes[&id]));
            }
        }
        self.metadata.blob(&head)
    }

    fn method_signature(&mut self, method: &Method) -> Cell {
        const HAS_THIS: u8 = 0x20;
        let mut head = vec![if method.modifiers.contains(Modifiers::STATIC) { 0 } else { HAS_THIS }];
        compress(&mut head, method.params.len() as u32);
        self.signature(head, [method.result].into_iter().chain(method.params.iter().map(|it| Some(it.ty))))
    }

    fn define_class(&mut self, id: ClassId, used: &Used, bodies: &mut Vec<u8>) -> Result<(), Diagnostic> {
        let (assembly, class) = (self.assembly, self.assembly.class(id));
        let base =
            Cell::Coded(&Coding::TYPE_DEF_OR_REF, self.classes[&class.extends.unwrap_or(ClassId::OBJECT)]);
        let [name, namespace] = [class.name, &assembly.namespace].map(|it| self.metadata.name(it));
        let [fields, methods] = [Table::Field, Table::MethodDef].map(|it| Cell::Row(self.metadata.next(it)));
        let row = [Cell::U32(attributes::of_class(class)), name, namespace, base, fields, methods];
        let token = self.metadata.add(Table::TypeDef, row);
        if let Some(bytes) = class.bytes {
            self.metadata.add(Table::ClassLayout, [Cell::U16(0), Cell::U32(bytes), Cell::Row(token)]);
        }
        let (fields, methods) = assembly.members(id, used);
        if fields.len().max(methods.len()) > MOST_MEMBERS {
            return Err(too_many(if fields.len() > MOST_MEMBERS { "variables" } else { "functions" }));
        }
        for field in fields {
            self.define_field(field);
        }
        methods.into_iter().try_for_each(|method| self.define_method(method, bodies))
    }

    fn define_field(&mut self, field: &Field) {
        const FIELD_SIGNATURE: u8 = 0x06;
        const I32: u16 = 0x08;
        let bits = Cell::U16(attributes::of_field(self.assembly, field));
        let name = self.metadata.name(self.assembly.text(field.name));
        let row = [bits, name, self.signature(vec![FIELD_SIGNATURE], [Some(field.ty)])];
        let token = self.metadata.add(Table::Field, row);
        if let Some(value) = field.literal {
            let value = self.metadata.blob(&value.to_le_bytes());
            self.metadata
                .add(Table::Constant, [Cell::U16(I32), Cell::Coded(&Coding::HAS_CONSTANT, token), value]);
        }
    }

    /// Appends a method's body, and gives its address.
    fn add_body(&mut self, method: &Method, bodies: &mut Vec<u8>) -> Result<u32, Diagnostic> {
        const LOCALS_SIGNATURE: u8 = 0x07;
        let mut locals = 0;
        if !method.locals.is_empty() {
            let mut head = vec![LOCALS_SIGNATURE];
            compress(&mut head, method.locals.len() as u32);
            let signature = self.signature(head, method.locals.iter().copied().map(Some));
            locals = self.metadata.add(Table::StandAloneSig, [signature]).into();
        }
        let address = image::BODIES_ADDRESS.wrapping_add(bodies.len() as u32);
        body::write(bodies, method, locals, self).ok_or_else(|| too_many("values in one call"))?;
        Ok(address)
    }

    fn define_method(&mut self, method: &Method, bodies: &mut Vec<u8>) -> Result<(), Diagnostic> {
        const OUT: u16 = 0x2;
        let has_body = !method.modifiers.intersects(Modifiers::ABSTRACT | Modifiers::RUNTIME);
        let row = [
            Cell::U32(if has_body { self.add_body(method, bodies)? } else { 0 }),
            Cell::U16(attributes::of_implementation(method)),
            Cell::U16(attributes::of_method(self.assembly, method)),
            self.metadata.name(self.assembly.text(method.name)),
            self.method_signature(method),
            Cell::Row(self.metadata.next(Table::Param)),
        ];
        self.metadata.add(Table::MethodDef, row);
        // Only other compilers read the names of parameters.
        if method.modifiers.contains(Modifiers::PUBLIC) {
            for (place, param) in (1..).zip(method.params.iter()) {
                let bits = Cell::U16(if param.is_out { OUT } else { 0 });
                let name = self.metadata.name(self.assembly.text(param.name));
                self.metadata.add(Table::Param, [bits, Cell::U16(place), name]);
            }
        }
        Ok(())
    }
}
