"""Usage: forward_ports.py NAMESPACE_FILE PORT...

Listens on the caller's loopback, and forwards each connection to the same port on the loopback of a network namespace.
"""
import asyncio
import ctypes
import os
import socket
import sys
from contextlib import closing, suppress

CLONE_NEWNET = 0x40000000


async def copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()


async def forward_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        upstream_reader, upstream_writer = await asyncio.open_connection(*writer.get_extra_info("sockname"))
        await asyncio.gather(copy_stream(reader, upstream_writer), copy_stream(upstream_reader, writer))


async def serve_listeners(listeners: list[socket.socket]) -> None:
    servers = [await asyncio.start_server(forward_connection, sock=listener) for listener in listeners]
    await asyncio.gather(*(server.serve_forever() for server in servers))


namespace_file, *ports = sys.argv[1:]
# A socket stays in the namespace in which it was created.
listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports]
if ctypes.CDLL(None, use_errno=True).setns(os.open(namespace_file, os.O_RDONLY), CLONE_NEWNET) != 0:
    sys.exit(f"setns({namespace_file}) failed: {os.strerror(ctypes.get_errno())}")
asyncio.run(serve_listeners(listeners))
