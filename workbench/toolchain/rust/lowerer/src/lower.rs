//! From plans to bytecode, by the steps that a real launch takes.

use std::collections::HashMap;
use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use cutile::cutile_compiler::compiler::CUDATileModules;
use cutile::cutile_compiler::error::JITError;
use serde::Deserialize;
use serde_json::{json, Value};
use tileport_support::launcher::internals::{Entry, Instance, Plan, Promises, Signature, Specialization};
use tileport_support::launcher::LaunchError;

use crate::modules::FileModules;

#[derive(Deserialize)]
pub struct Item {
    module: String,
    plan: Plan,
    #[serde(default)]
    promises: Promises,
}

/// The bytecode in hexadecimal and the entry's types, or the answer that tells why there are none.
type Compiled = Result<(String, Signature), Value>;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// One file for one architecture, with all that has been compiled of it so far.
pub struct Lowerer {
    arch: String,
    file: FileModules,
    linked: HashMap<String, Result<CUDATileModules, Value>>,
    compiled: HashMap<(String, String, Specialization), Compiled>,
}

impl Lowerer {
    pub fn new(source: &str, arch: String) -> Result<Self, Value> {
        panic::set_hook(Box::new(|info| {
            *LAST_PANIC.lock().unwrap() = info.to_string();
        }));
        let file = syn::parse_file(source).map_err(|error| json!({"failed": error.to_string()}))?;
        let file = FileModules::of(&file);
        // Now, since a file is opened while cargo still builds it.
        let linked = file.each().map(|(path, module)| (path.to_string(), guarded(|| file.link(module)))).collect();
        Ok(Self { arch, file, linked, compiled: HashMap::new() })
    }

    pub fn identify(&self, Item { module, plan, promises }: &Item) -> Option<String> {
        let entry = Entry::read(self.file.get(module)?, &plan.entry).ok()?;
        entry.check(plan).ok()?;
        Some(format!("{module} {} {:?}", plan.entry, Specialization::promising(*promises, &entry, plan)))
    }

    pub fn lower(&mut self, Item { module, plan, promises }: &Item) -> Result<Value, Value> {
        let Some(kernel) = self.file.get(module) else {
            let reason = format!("`{module}` is not a `#[cutile::module]` written out in this file");
            return Err(json!({"failed": reason}));
        };
        let entry = Entry::read(kernel, &plan.entry).map_err(refusal)?;
        entry.check(plan).map_err(refusal)?;
        let modules = self.linked[module].as_ref().map_err(Value::clone)?;
        let promised = promises.applied_to(plan);
        let key = (module.clone(), plan.entry.to_string(), Specialization::promising(*promises, &entry, plan));
        let compiled = self.compiled.entry(key).or_insert_with_key(|(_, _, specialization)| {
            let (bytes, signature) = guarded(|| specialization.compile(modules, &entry, &self.arch))?;
            Ok((hexadecimal(&bytes), signature))
        });
        let (bytecode, signature) = compiled.as_ref().map_err(Value::clone)?;
        signature.validate(&entry, plan).map_err(refusal)?;
        Ok(json!({"bytecode": bytecode, "instance": Instance::of(entry, &promised, *signature).to_rust()}))
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        write!(text, "{byte:02x}").unwrap();
    }
    text
}

/// The tile compiler refuses some code by panicking.
fn guarded<T>(step: impl FnOnce() -> Result<T, JITError>) -> Result<T, Value> {
    match panic::catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(JITError::Located(message, place))) if place.is_known() => {
            Err(json!({"failed": message, "file": place.file, "line": place.line}))
        }
        Ok(Err(JITError::Anyhow(error))) => Err(json!({"failed": format!("{error:#}")})),
        Ok(Err(JITError::Generic(message) | JITError::Located(message, _))) => Err(json!({"failed": message})),
        Err(_) => {
            let panic = LAST_PANIC.lock().unwrap();
            let message = panic.split_once('\n').map_or(&panic[..], |(_, rest)| rest);
            Err(json!({"failed": format!("the tile compiler panicked: {message}"), "detail": *panic}))
        }
    }
}

fn refusal(error: LaunchError) -> Value {
    match error {
        LaunchError::Unsupported(reason) => json!({"unsupported": reason}),
        other => json!({"failed": other.to_string()}),
    }
}
