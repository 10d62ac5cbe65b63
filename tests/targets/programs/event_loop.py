"""An echo server with its clients, an executor, a child and a timeout."""

import asyncio


async def echo(reader, writer):
    writer.write((await reader.readline()).upper())
    await writer.drain()
    writer.close()


async def ask(port, word):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(word.encode() + b"\n")
    answer = await reader.readline()
    writer.close()
    return answer.decode().strip()


async def main():
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        words = await asyncio.gather(*(ask(port, word) for word in "abc"))
    child = await asyncio.create_subprocess_exec("sh", "-c", "exit 3")
    try:
        await asyncio.wait_for(asyncio.sleep(60), 0.01)
    except asyncio.TimeoutError:
        print(*words, await child.wait(), await asyncio.to_thread(sum, range(10)))


asyncio.run(main())
