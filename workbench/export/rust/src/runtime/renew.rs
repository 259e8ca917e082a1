//! Makes the cubins under `kernels/` anew, for `examples/renew.rs`.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::backend::locate;
use super::cubins::{cubins_of, Port};
use super::jit::compile;
use super::launcher::internals::{assuming, Entry, Instance, Promises};
use super::launcher::{Launch, LaunchError};
use super::ports;
use crate::Error;

/// The cubins that are to be embedded.
pub struct Renewal {
    arch: &'static str,
    /// By the port's folder.
    rows: HashMap<&'static str, Vec<Row>>,
}

struct Row {
    arch: &'static str,
    image: Vec<u8>,
    instance: Instance,
}

/// Embeds what `calls` adds, for each of `archs`, in place of all the cubins there are.
///
/// A cubin that is not stale is kept as it is. Nothing is written unless every call compiles.
pub fn renew(
    archs: &[&'static str],
    calls: impl Fn(&mut Renewal) -> Result<(), Error>,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut renewal = Renewal { arch: "", rows: HashMap::new() };
    for &arch in archs {
        renewal.arch = arch;
        // A tuned branch takes only the sizes that it was tuned for, so the plan without it is needed too.
        for assumed in [Some(arch), None] {
            assuming(assumed, || calls(&mut renewal)).0?;
        }
    }
    ports::all().iter().try_for_each(|port| write_table(port, renewal.rows.get(port.folder).map_or(&[], Vec::as_slice)))
}

impl Renewal {
    /// The architecture whose turn it is.
    pub fn arch(&self) -> &'static str {
        self.arch
    }

    /// Adds a cubin for this very launch, one for any number of rows, and one for any sizes, strides and addresses.
    pub fn add(&mut self, launch: Launch) -> Result<(), Error> {
        let (entry, plan) = launch.inspect_plan()?;
        let (arch, module) = (self.arch, (launch.parts.module)());
        let foreign = || LaunchError::Mismatch(format!("`{}` is no kernel of this crate", entry.name));
        let (port, path) = locate(&module).ok_or_else(foreign)?;
        let (rows, old) = (self.rows.entry(port.folder).or_default(), cubins_of(&module, entry.name));
        for promises in [Promises::All, Promises::AlignedRows, Promises::Nothing] {
            let promised = promises.applied_to(plan);
            let is_it = |for_arch: &str, known: &Instance| {
                (for_arch, known.entry.path, known.entry.name, known.hints) == (arch, path, entry.name, plan.hints)
                    && known.is_made_for(&promised)
                    && (promises == Promises::All || !known.signature.has_open_padding)
            };
            if rows.iter().any(|row| is_it(row.arch, &row.instance)) {
                continue;
            }
            let (image, signature) = match old.iter().find(|cubin| is_it(cubin.arch, &cubin.instance)) {
                Some(cubin) => (cubin.image.to_vec(), cubin.instance.signature),
                None => match compile(launch.parts.module, entry, plan, promises, arch) {
                    Ok(compiled) => {
                        eprintln!("compiled {} for {arch}, promised {promises:?}", entry.name);
                        compiled
                    }
                    Err(error) if promises == Promises::All => return Err(error),
                    Err(error) => {
                        eprintln!("warning: promised {promises:?}, {error}");
                        continue;
                    }
                },
            };
            signature.validate(entry, plan)?;
            let entry = Entry { path: path.to_string().leak(), ..*entry };
            rows.push(Row { arch, image, instance: Instance::of(entry, &promised, signature) });
        }
        Ok(())
    }
}

/// A new cubin gets a new name and the table is replaced in one step, so an interruption leaves a whole crate.
fn write_table(port: &Port, rows: &[Row]) -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(port.folder);
    let mut now = env!("KERNEL_FINGERPRINTS").split(' ').filter_map(|pair| pair.split_once('='));
    let (_, fingerprint) = now.find(|&(source, _)| source == port.source).ok_or("build.rs did not find a port")?;
    let replace = |name: &str, contents: &[u8]| {
        fs::write(folder.join(".part"), contents)?;
        fs::rename(folder.join(".part"), folder.join(name))
    };
    let is_cubin = |path: &Path| path.extension().is_some_and(|extension| extension == "cubin");
    let paths = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let mut names = HashMap::new();
    for path in paths.iter().filter(|path| is_cubin(path)) {
        names.insert(fs::read(path)?, path.file_name().unwrap_or_default().to_string_lossy().into_owned());
    }

    let mut table = format!("// Generated from {} with the fingerprint {fingerprint}\n&[\n", port.source);
    for Row { arch, image, instance } in rows {
        if !names.contains_key(image) {
            let name = format!("{arch}-{:016x}.cubin", std::hash::BuildHasher::hash_one(names.hasher(), image));
            replace(&name, image)?;
            names.insert(image.clone(), name);
        }
        let (name, instance) = (&names[image], instance.to_rust());
        writeln!(table, "    Cubin {{ arch: {arch:?}, image: include_bytes!({name:?}), instance: {instance} }},")?;
    }
    table.push_str("]\n");
    replace("cubins.rs", table.as_bytes())?;
    for name in names.values().filter(|name| !table.contains(&format!("{name:?}"))) {
        fs::remove_file(folder.join(name))?;
    }
    Ok(())
}
