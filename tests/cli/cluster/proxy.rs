//! A TCP proxy on loopback that can make a partition, be slow, or cut a connection.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

#[derive(Default)]
struct Shared {
    target: Mutex<Option<SocketAddr>>,
    partitioned: AtomicBool,
    closed: AtomicBool,
    /// Zero for no limit.
    bytes_per_second: AtomicUsize,
    /// The bytes after which each connection is cut, or zero.
    cut_after: AtomicUsize,
}

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, shared) = (listener.local_addr().unwrap(), Arc::<Shared>::default());
        let proxy = Self { address, shared: Arc::clone(&shared) };
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !shared.closed.load(Relaxed)) {
                let target = *shared.target.lock().unwrap();
                let Some(Ok(far)) = target.map(TcpStream::connect) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let shared = Arc::clone(&shared);
                    thread::spawn(move || pump(from, to, &shared));
                }
            }
        });
        proxy
    }

    pub fn aim(&self, target: SocketAddr) {
        *self.shared.target.lock().unwrap() = Some(target);
    }

    /// In a partition nothing passes and nothing fails. What was sent arrives when it heals.
    pub fn partition(&self, on: bool) {
        self.shared.partitioned.store(on, Relaxed);
    }

    pub fn slow_to(&self, bytes_per_second: usize) {
        self.shared.bytes_per_second.store(bytes_per_second, Relaxed);
    }

    pub fn cut_connections_after(&self, bytes: usize) {
        self.shared.cut_after.store(bytes, Relaxed);
    }
}

/// Like an SSH tunnel, it takes bytes as they come, however slowly it can pass them on.
fn pump(mut from: TcpStream, mut to: TcpStream, shared: &Shared) {
    let (sender, pieces) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send(buffer[..length].to_vec()).is_ok()
        {}
    });
    let (_, mut sent) = (to.set_nodelay(true), 0);
    for piece in pieces {
        while shared.partitioned.load(Relaxed) {
            thread::sleep(Duration::from_millis(10));
        }
        let micros = (piece.len() * 1_000_000).checked_div(shared.bytes_per_second.load(Relaxed));
        thread::sleep(Duration::from_micros(micros.unwrap_or(0) as u64));
        sent += piece.len();
        if (1..sent).contains(&shared.cut_after.load(Relaxed)) || to.write_all(&piece).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.partition(false);
        self.shared.closed.store(true, Relaxed);
        // One more connection wakes the listener, which then sees that it is closed.
        let _ = TcpStream::connect(self.address);
    }
}
