//! The generated tests: the port's real launcher against the original kernel, on the same seeded inputs.
//!
//! They have their own `main`, since the standard one cannot report a test as skipped.

mod compare;
mod data;
mod driver;
mod formats;
mod memory;
mod sides;

use std::collections::hash_map::{Entry, HashMap};
use std::env;
use std::fmt::Display;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::{answer, Case, LaunchError};
use data::Buffer;
use driver::{open_stream, DeviceError, Stream};
use memory::{Contents, Memory};
pub use sides::OnDevice;

const TIMED_LAUNCHES: usize = 21;

type Call<'f> = &'f dyn Fn(&OnDevice) -> Result<Result<Duration, DeviceError>, LaunchError>;

#[derive(Deserialize)]
struct Tests {
    data_version: u32,
    tests: Vec<Test>,
    /// The originals' bytecode, in hexadecimal.
    programs: Vec<String>,
}

#[derive(Deserialize)]
struct Test {
    case: Case,
    seed: u32,
    buffers: Vec<Buffer>,
    original: sides::Original,
}

/// A state other than `passed`, and the reason for it.
type Stop = (&'static str, String);

/// Lays an error at the door of `state`, unless the GPU is merely full.
fn blame<E: Display>(state: &'static str, what: &'static str) -> impl Fn(E) -> Stop {
    move |error| {
        let reason = format!("{what}: {error}");
        (if reason.contains("out of memory") { "skipped" } else { state }, reason)
    }
}

struct Runner<'a> {
    call: Call<'a>,
    programs: &'a [String],
    cubins: HashMap<(usize, u8), Vec<u8>>,
    stream: Arc<Stream>,
    /// tileport is reading, and wants to know whose kernel runs in case it takes the process down.
    reporting: bool,
}

/// Runs the tests in `cases`, or those whose names hold the first argument.
pub fn main(call: impl Fn(&OnDevice) -> Result<Result<Duration, DeviceError>, LaunchError>, cases: &str) -> ExitCode {
    let all: Tests = serde_json::from_str(cases).expect("cases.json as tileport wrote it");
    assert_eq!(all.data_version, data::VERSION, "run `tileport check` to renew the tests");
    if env::var_os("TILEPORT_PRINT_INPUTS").is_some() {
        all.tests.iter().for_each(print_inputs);
        return ExitCode::SUCCESS;
    }
    let first: Option<usize> = env::var("TILEPORT_REPORT_FROM").ok().and_then(|text| text.parse().ok());
    let filter = env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let reporting = first.is_some();
    let mut runner = open_stream().map(|stream| Runner {
        call: &call,
        programs: &all.programs,
        cubins: HashMap::new(),
        stream,
        reporting,
    });
    let mut exit = ExitCode::SUCCESS;
    for (number, test) in all.tests.iter().enumerate().skip(first.unwrap_or(0)) {
        let name = format!("launch_{number}");
        if !name.contains(&filter) {
            continue;
        }
        let result = runner.as_mut().map_err(|stop| stop.clone()).and_then(|runner| runner.run(test));
        let (state, message) = result.clone().err().unwrap_or(("passed", String::new()));
        if reporting {
            let (bit_equal, host_us) = result.ok().unzip();
            answer(&json!({"state": state, "message": message, "bit_equal": bit_equal, "host_us": host_us}));
        } else {
            println!("test {name} ... {state}{}{message}", if message.is_empty() { "" } else { ": " });
        }
        if state == "failed" {
            exit = ExitCode::FAILURE;
        }
        if runner.as_ref().is_ok_and(|runner| runner.stream.synchronize().is_err()) {
            println!("A fault has spoilt the CUDA context, so no later test was run.");
            return ExitCode::FAILURE;
        }
    }
    exit
}

/// For comparing this crate's data and bounds with tileport's.
fn print_inputs(test: &Test) {
    for buffer in &test.buffers {
        let contents = buffer.contents(test.seed);
        let bounds: Vec<_> = buffer.arrays.iter().map(|array| compare::bound(array, &contents)).collect();
        answer(&json!({"contents": contents, "bounds": bounds}));
    }
}

impl Runner<'_> {
    /// Whether the results are equal to the bit, and the host's microseconds for a launch.
    fn run(&mut self, test: &Test) -> Result<(bool, f64), Stop> {
        let inputs: Contents = test.buffers.iter().map(|buffer| (buffer.number, buffer.contents(test.seed))).collect();
        let upload = || Memory::holding(&inputs, &self.stream).map_err(blame("skipped", "the GPU cannot be used"));
        let (initial, memory) = (upload()?, upload()?);
        let expected = self.run_original(test, &memory)?;

        self.announce("port");
        self.run_port(test, &memory, &initial)?;
        let actual = memory.read().map_err(blame("failed", "the port fails"))?;
        let actual = actual.ok_or(("failed", "the port writes outside its arrays".to_string()))?;
        let difference = |other: &Contents| {
            test.buffers.iter().find_map(|b| compare::difference(b, &expected[&b.number], &other[&b.number]))
        };
        if let Some(reason) = difference(&actual) {
            memory.restore(&initial).map_err(blame("skipped", "the GPU cannot be used"))?;
            return Err(match difference(&self.run_original(test, &memory)?) {
                Some(_) => ("original-fails", "two runs of the original differ".to_string()),
                None => ("failed", reason),
            });
        }
        let launches = (0..TIMED_LAUNCHES).map(|_| self.run_port(test, &memory, &initial));
        let mut times = launches.collect::<Result<Vec<_>, _>>()?;
        times.sort();
        Ok((expected == actual, times[TIMED_LAUNCHES / 2].as_secs_f64() * 1e6))
    }

    fn run_original(&mut self, test: &Test, memory: &Memory) -> Result<Contents, Stop> {
        self.announce("set-up");
        let (program, opt_level) = (test.original.program, test.original.opt_level);
        if let Entry::Vacant(unknown) = self.cubins.entry((program, opt_level)) {
            let cubin = driver::assemble(&bytes_of(&self.programs[program]), opt_level, &self.stream);
            unknown.insert(cubin.map_err(blame("skipped", "the original cannot be assembled here"))?);
        }
        self.announce("original");
        let cubin = &self.cubins[&(program, opt_level)];
        test.original.run(cubin, memory).map_err(blame("original-fails", "the original fails"))?;
        let contents = memory.read().map_err(blame("original-fails", "the original fails"))?;
        contents.ok_or(("original-fails", "the original writes outside its arrays".to_string()))
    }

    fn run_port(&self, test: &Test, memory: &Memory, initial: &Memory) -> Result<Duration, Stop> {
        memory.restore(initial).map_err(blame("skipped", "the GPU cannot be used"))?;
        catch_unwind(AssertUnwindSafe(|| (self.call)(&OnDevice::new(&test.case, memory))))
            .map_err(|_| ("failed", "the launcher panicked".to_string()))?
            .map_err(blame("failed", "the launcher refuses"))?
            .map_err(blame("failed", "the port fails"))
    }

    fn announce(&self, stage: &str) {
        if self.reporting {
            answer(&json!({"stage": stage}));
        }
    }
}

fn bytes_of(hexadecimal: &str) -> Vec<u8> {
    let byte = |at: usize| u8::from_str_radix(&hexadecimal[at..at + 2], 16).expect("hexadecimal digits");
    (0..hexadecimal.len()).step_by(2).map(byte).collect()
}
