//! The four binaries as a user runs them, on one machine.

mod bad_input;
mod checks;
mod conditions;
mod example;
mod faults;
mod formats;
mod inputs;
mod key_choice;
mod key_spelling;
mod kinds;
mod layouts;
mod ordering;
mod outputs;
mod pipe;
mod reading;
mod rejects;
mod round_trip;
mod saved_files;
mod selection;
mod summary;
mod tasks;
mod usage;
