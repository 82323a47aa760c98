"""The Serve application of the end-to-end tests. It answers every request with the word in its `user_config`."""

import asyncio

from ray import serve


class Echo:
    word = ""
    seconds = 0.0

    def reconfigure(self, config: dict[str, str]) -> None:
        self.word = config["word"]
        self.seconds = float(config.get("seconds", 0))

    async def __call__(self) -> str:
        await asyncio.sleep(self.seconds)
        return self.word


app = serve.deployment(Echo, ray_actor_options={"num_cpus": 0}).bind()
