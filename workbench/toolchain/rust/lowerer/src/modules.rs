//! The `#[cutile::module]`s of a file, in the form in which the macro would hand them to the compiler.

use std::collections::{BTreeSet, HashMap};

use cutile::cutile_compiler::ast::{Module, SpanBase};
use cutile::cutile_compiler::compiler::CUDATileModules;
use cutile::cutile_compiler::error::JITError;
use cutile::cutile_compiler::registry::CUTILE_MODULES;
use cutile::cutile_compiler::use_classifier::{classify_use, collect_use_imports, UseClassification};
use syn::spanned::Spanned;
use syn::{Attribute, Item};

/// What locations in the bytecode call the file.
pub const FILE: &str = "src/lib.rs";
const CRATE: &str = "port";

pub fn has_attribute(attributes: &[Attribute], name: &str) -> bool {
    let last = |attribute: &Attribute| attribute.path().segments.last().map(|s| s.ident == name);
    attributes.iter().any(|a| last(a) == Some(true))
}

/// The modules of one file, by their paths within the crate.
pub struct FileModules(Vec<(String, Module)>);

impl FileModules {
    pub fn of(file: &syn::File) -> Self {
        let mut modules = Self(Vec::new());
        modules.collect(&file.items, "");
        modules
    }

    fn collect(&mut self, items: &[Item], parent: &str) {
        for item in items {
            let Item::Mod(item) = item else { continue };
            let path = format!("{parent}{}", item.ident);
            if has_attribute(&item.attrs, "module") {
                let mut ast = item.clone();
                ast.attrs.clear();
                // The spans are those of the whole file already.
                let base = SpanBase::new(FILE.to_string(), 1, 0);
                let mut module = Module::with_span_base(item.ident.to_string().leak(), ast, base);
                module.set_absolute_path(format!("{CRATE}::{path}"));
                self.0.push((path, module));
            } else if let Some((_, items)) = &item.content {
                self.collect(items, &format!("{path}::"));
            }
        }
    }

    pub fn get(&self, path: &str) -> Option<&Module> {
        let found = self.0.iter().find(|(known, _)| known == path);
        found.map(|(_, module)| module)
    }

    pub fn each(&self) -> impl Iterator<Item = (&str, &Module)> {
        self.0.iter().map(|(path, module)| (path.as_str(), module))
    }

    /// The path of each, with its first and last line. No other text of the file reaches the tile compiler.
    pub fn extents(&self) -> impl Iterator<Item = (&str, usize, usize)> {
        self.each().map(|(path, module)| {
            let span = module.ast().span();
            (path, span.start().line, span.end().line)
        })
    }

    /// `kernel` together with all that it imports.
    pub fn link(&self, kernel: &Module) -> Result<CUDATileModules, JITError> {
        // Names the support crate, so that the linker keeps its modules in the registry.
        std::hint::black_box(tileport_support::device::__module_ast_self as fn() -> Module);

        if self.0.len() == 1 {
            return CUDATileModules::from_kernel(kernel.clone());
        }
        // The compiler follows imports only into the registry, which cannot hold this file's modules.
        let mut modules = vec![kernel.clone()];
        let mut paths = BTreeSet::from([kernel.absolute_path().to_string()]);
        let registry: HashMap<&str, fn() -> Module> =
            CUTILE_MODULES.iter().map(|entry| (entry.absolute_path, entry.build)).collect();
        let mut next = 0;
        while let Some(module) = modules.get(next) {
            next += 1;
            for import in collect_use_imports(module.ast()) {
                let imported = match classify_use(&import.path, &registry) {
                    UseClassification::Registered { absolute_path } => Some(registry[absolute_path.as_str()]()),
                    _ => self.named_by(&import.path, &modules[next - 1], &registry),
                };
                modules.extend(imported.filter(|m| paths.insert(m.absolute_path().to_string())));
            }
        }
        CUDATileModules::new(modules)
    }

    /// The module that an import starting with `crate` or `super` leads into.
    fn named_by(&self, import: &str, importer: &Module, registry: &HashMap<&str, fn() -> Module>) -> Option<Module> {
        let mut path: Vec<&str> = importer.absolute_path().split("::").collect();
        for segment in import.split("::") {
            match segment {
                "crate" => path.truncate(1),
                "super" => path.truncate(path.len().saturating_sub(1)),
                "self" => {}
                name => {
                    path.push(name);
                    let absolute = path.join("::");
                    let own = self.0.iter().find(|(_, m)| m.absolute_path() == absolute);
                    let linked = || registry.get(absolute.as_str()).map(|build| build());
                    if let Some(module) = own.map(|(_, module)| module.clone()).or_else(linked) {
                        return Some(module);
                    }
                }
            }
        }
        None
    }
}
