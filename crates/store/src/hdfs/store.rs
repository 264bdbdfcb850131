//! [`Store`] on the native HDFS client.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use bytes::{Buf, Bytes};
use hdfs_native::client::FileStatus;
use hdfs_native::sync::{self, Client, ClientBuilder, FileReadStream};
use hdfs_native::{HdfsError, WriteOptions};
use mrjoin_rows::Result;

use super::blocks::{check_closed, check_parity};
use super::configuration::configuration;
use super::error::{client_failure, io_error};
use super::mounts::Mounts;
use crate::{Capabilities, Entries, FileKind, FileWriter, Reader, Status, Store, Version};

const DEFAULT_PORT: u16 = 8020;

/// The client reads megabytes ahead, so a look at a file's head gets a small request of its own.
const FIRST_REQUEST: usize = 64 * 1024;

pub(crate) struct HdfsStore {
    client: Client,
    prefix: String,
    mounts: Mounts,
}

impl HdfsStore {
    pub(crate) fn connect(prefix: String) -> Result<Self> {
        let settings = configuration()?;
        // A name without a port is either a name service from the settings, or a host.
        let authority = prefix.strip_prefix("hdfs://").filter(|authority| !authority.contains(':'));
        let services = settings.get("dfs.nameservices").unwrap_or_default();
        let is_bare_host =
            authority.is_some_and(|name| !services.split(',').any(|s| s.trim() == name));
        let url = if is_bare_host { format!("{prefix}:{DEFAULT_PORT}") } else { prefix.clone() };
        // Only Java expands `${name}`; without such a setting the client uses its default.
        let literal = settings.iter().filter(|(_, value)| !value.contains("${"));
        let mut builder = ClientBuilder::new().with_url(url).with_config(literal);
        // Without Kerberos a task runs as the NodeManager's user, and acts for the job's.
        if !settings.security_enabled()
            && let Some(user) = settings.get("mapreduce.job.user.name")
        {
            builder = builder.with_user(user);
        }
        let mounts = Mounts::of(&prefix, settings)?;
        Ok(Self { client: builder.build().map_err(io_error)?, prefix, mounts })
    }

    /// `None` if nothing is there.
    fn file_info(&self, path: &Path) -> io::Result<Option<FileStatus>> {
        match self.client.get_file_info(utf8(path)?) {
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            found => found.map(Some).map_err(io_error),
        }
    }
}

fn utf8(path: &Path) -> io::Result<&str> {
    path.to_str().ok_or_else(|| io::Error::new(ErrorKind::InvalidFilename, "HDFS names are UTF-8"))
}

fn status(file: &FileStatus) -> Status {
    Status {
        kind: if file.isdir { FileKind::Directory } else { FileKind::File },
        size: file.length as u64,
    }
}

impl Store for HdfsStore {
    fn url_prefix(&self) -> &str {
        &self.prefix
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::ALL
    }

    fn stat(&self, path: &Path) -> io::Result<Option<Status>> {
        if !self.mounts.names_in(path).is_empty() {
            return Ok(Some(Status { kind: FileKind::Directory, size: 0 }));
        }
        Ok(self.file_info(path)?.as_ref().map(status))
    }

    fn list(&self, path: &Path) -> io::Result<Entries> {
        let mounted = self.mounts.names_in(path);
        let files = match self.client.list_status(utf8(path)?, false) {
            Err(HdfsError::FileNotFound(_)) if !mounted.is_empty() => Vec::new(),
            listed => listed.map_err(io_error)?,
        };
        let mut entries = Vec::new();
        for file in &files {
            let name = OsString::from(file.path.rsplit('/').next().unwrap_or_default());
            if !mounted.contains(&*name) {
                entries.push((name, Some(status(file))));
            }
        }
        for name in mounted {
            entries.push((name.to_owned(), self.stat(&path.join(name))?));
        }
        Ok(entries)
    }

    fn open(&self, path: &Path, offset: u64) -> io::Result<Reader> {
        let file = self.client.read(utf8(path)?).map_err(io_error)?;
        check_closed(&self.client, utf8(path)?, file.file_length() as u64)?;
        let position = offset as usize;
        let Some(remaining) = file.file_length().checked_sub(position) else {
            return Err(client_failure("the file is shorter than it was"));
        };
        let request_end = position + remaining.min(FIRST_REQUEST);
        let packets = file.read_range_stream(position, request_end - position);
        Ok(Box::new(HdfsReader { file, packets, packet: Bytes::new(), position, request_end }))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn FileWriter>> {
        let file = self.client.create(utf8(path)?, WriteOptions::default()).map_err(io_error)?;
        let unchecked = Some((self.client.clone(), utf8(path)?.into()));
        Ok(Box::new(HdfsWriter { file, unchecked }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.client.mkdirs(utf8(path)?, 0o777, true).map_err(io_error)
    }

    fn create_private_dir(&self, path: &Path) -> io::Result<()> {
        self.create_dir(path.parent().unwrap_or(path))?;
        self.client.mkdirs(utf8(path)?, 0o700, false).map_err(io_error)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.client.rename(utf8(from)?, utf8(to)?, false).map_err(io_error)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.client.delete(utf8(path)?, true).map(drop).map_err(io_error)
    }

    fn replace_file(&self, from: &Path, to: &Path) -> io::Result<bool> {
        self.client.rename(utf8(from)?, utf8(to)?, true).map(|()| true).map_err(io_error)
    }

    fn copy_permissions(&self, from: &Path, to: &Path) -> io::Result<()> {
        let earlier = self.client.get_file_info(utf8(from)?).map_err(io_error)?;
        self.client.set_permission(utf8(to)?, earlier.permission.into()).map_err(io_error)
    }

    fn version(&self, path: &Path) -> io::Result<Option<Version>> {
        let Some(file) = self.file_info(path)? else { return Ok(None) };
        let modified = file.modification_time.into();
        Ok(Some(Version { modified, ..Version::of_size(file.length as u64) }))
    }
}

struct HdfsReader {
    file: sync::FileReader,
    /// The bytes from `position` to `request_end`, fetched ahead on the client's own threads.
    packets: FileReadStream,
    packet: Bytes,
    position: usize,
    request_end: usize,
}

impl HdfsReader {
    /// Fetches the next packet; `false` at the end of the file.
    fn advance(&mut self) -> io::Result<bool> {
        if self.position == self.file.file_length() {
            return Ok(false);
        }
        if self.position == self.request_end {
            self.request_end = self.file.file_length();
            self.packets =
                self.file.read_range_stream(self.position, self.request_end - self.position);
        }
        let packet = self.packets.next().ok_or_else(|| client_failure("a block is missing"))?;
        self.packet = packet.map_err(io_error)?;
        self.position += self.packet.len();
        Ok(true)
    }
}

impl Read for HdfsReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.packet.is_empty() && self.advance()? {}
        let length = buffer.len().min(self.packet.len());
        self.packet.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

struct HdfsWriter {
    file: sync::FileWriter,
    /// The file's client and path, until it has a block by which its erasure code can be told.
    unchecked: Option<(Client, String)>,
}

impl Write for HdfsWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write_bytes(Bytes::copy_from_slice(bytes)).map_err(io_error)?;
        if written > 0
            && let Some((client, path)) = &self.unchecked
        {
            check_parity(client, path)?;
            self.unchecked = None;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for HdfsWriter {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        self.file.close().map_err(io_error)
    }
}
