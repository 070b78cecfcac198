//! An assembly in the making: the library of the tables, what the compiler adds to it, and the part of both that is used.

use std::borrow::Cow;

use super::casing;
use super::il::*;

pub struct Assembly {
    pub name: String,
    /// That of its own classes.
    pub namespace: String,
    pub texts: Vec<Cow<'static, str>>,
    pub classes: Vec<Class>,
    pub fields: Vec<Field>,
    pub methods: Vec<Method>,
    pub entry: Option<MethodId>,
    /// What is kept though the entry may not reach it.
    pub roots: Vec<MethodId>,
}

/// What a file has to define or name. Each list is in the order of its classes.
pub struct Used {
    pub classes: Vec<ClassId>,
    pub fields: Vec<FieldId>,
    pub methods: Vec<MethodId>,
}

#[derive(Clone, Copy)]
enum Item {
    Class(ClassId),
    Method(MethodId),
}

impl Assembly {
    pub fn new(name: &str, namespace: &str) -> Assembly {
        Assembly {
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            texts: TEXTS.iter().map(|&text| text.into()).collect(),
            classes: CLASSES.to_vec(),
            fields: FIELDS.to_vec(),
            methods: METHODS.to_vec(),
            entry: None,
            roots: Vec::new(),
        }
    }

    pub fn text(&self, id: TextId) -> &str {
        match id {
            TextId::LOWER => &casing::LOWER,
            TextId::UPPER => &casing::UPPER,
            TextId::CASED => &casing::CASED,
            TextId::IGNORABLE => &casing::IGNORABLE,
            _ => &self.texts[id.index()],
        }
    }

    pub fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.index()]
    }

    pub fn field(&self, id: FieldId) -> &Field {
        &self.fields[id.index()]
    }

    pub fn method(&self, id: MethodId) -> &Method {
        &self.methods[id.index()]
    }

    pub fn is_own(&self, class: ClassId) -> bool {
        self.class(class).home.is_none()
    }

    pub fn add_text(&mut self, text: impl Into<Cow<'static, str>>) -> TextId {
        self.texts.push(text.into());
        TextId(self.texts.len() as u32 - 1)
    }

    pub fn add_field(&mut self, class: ClassId, name: String, ty: Ty, modifiers: Modifiers) -> FieldId {
        let name = self.add_text(name);
        self.fields.push(Field { name, class, ty, modifiers, literal: None });
        FieldId(self.fields.len() as u32 - 1)
    }

    /// Adds a method that has no code yet.
    pub fn declare(
        &mut self,
        class: ClassId,
        name: String,
        modifiers: Modifiers,
        params: Vec<Param>,
        result: Option<Ty>,
    ) -> MethodId {
        let (name, locals, code) = (self.add_text(name), Cow::default(), Cow::default());
        self.methods.push(Method { name, class, modifiers, params: params.into(), result, locals, code });
        MethodId(self.methods.len() as u32 - 1)
    }

    /// All that the entry and the roots lead to. A class of its own brings its fields, and its public and virtual methods.
    pub fn used(&self) -> Used {
        let mut has_class = vec![false; self.classes.len()];
        let mut has_method = vec![false; self.methods.len()];
        let mut pending = Vec::from_iter(self.entry.iter().chain(&self.roots).map(|&id| Item::Method(id)));
        while let Some(item) = pending.pop() {
            let is_seen = match item {
                Item::Class(id) => &mut has_class[id.index()],
                Item::Method(id) => &mut has_method[id.index()],
            };
            if !std::mem::replace(is_seen, true) {
                self.add_needs(item, &mut pending);
            }
        }
        let marked = |marks: Vec<bool>| (0..).zip(marks).filter(|it| it.1).map(|it| it.0);
        let fields = (0..self.fields.len() as u32).map(FieldId);
        let mut fields = Vec::from_iter(fields.filter(|&id| has_class[self.field(id).class.index()]));
        let mut methods = Vec::from_iter(marked(has_method).map(MethodId));
        fields.sort_by_key(|&id| self.field(id).class);
        methods.sort_by_key(|&id| self.method(id).class);
        Used { classes: marked(has_class).map(ClassId).collect(), fields, methods }
    }

    fn add_needs(&self, item: Item, needs: &mut Vec<Item>) {
        match item {
            Item::Class(id) if !self.is_own(id) => {}
            Item::Class(id) => {
                let fields = self.fields.iter().filter(|field| field.class == id);
                needs.extend(fields.map(|it| it.ty.class).chain(self.class(id).extends).map(Item::Class));
                let kept = Modifiers::PUBLIC | Modifiers::VIRTUAL | Modifiers::OVERRIDE;
                let methods = (0..).map(MethodId).zip(&self.methods);
                let methods = methods.filter(|(_, it)| it.class == id && it.modifiers.intersects(kept));
                needs.extend(methods.map(|(method, _)| Item::Method(method)));
            }
            Item::Method(id) => {
                let method = self.method(id);
                let params = method.params.iter().map(|param| param.ty);
                let types = params.chain(method.result).chain(method.locals.iter().copied());
                needs.extend(types.map(|ty| ty.class).chain([method.class]).map(Item::Class));
                needs.extend(method.code.iter().filter_map(|op| match *op {
                    Op::Method(_, callee) => Some(Item::Method(callee)),
                    Op::Field(_, field) => Some(Item::Class(self.field(field).class)),
                    Op::Type(_, class) | Op::Catch(class) => Some(Item::Class(class)),
                    _ => None,
                }));
            }
        }
    }

    /// The fields and methods of a class that are used.
    pub fn members(&self, class: ClassId, used: &Used) -> (Vec<&Field>, Vec<&Method>) {
        let fields = used.fields.iter().map(|&id| self.field(id)).filter(|it| it.class == class);
        let methods = used.methods.iter().map(|&id| self.method(id)).filter(|it| it.class == class);
        (fields.collect(), methods.collect())
    }
}
