"""Runs Home Assistant Core, under its own Python, with only HTTP on loopback, MQTT and automations.

Usage: python home_assistant_core.py CONFIG_DIRECTORY BROKER_PORT HTTP_PORT
Each line of standard input is a JSON list `[command, *arguments]`, and gets a JSON line in reply.
"""

import asyncio
import json
import logging
import sys
from unittest.mock import AsyncMock, patch

from homeassistant import auth, bootstrap, config, config_entries, core, loader
from homeassistant.components import persistent_notification
from homeassistant.helpers import device_registry, entity_registry
from homeassistant.helpers.json import json_dumps
from homeassistant.setup import async_setup_component


async def start_core(directory, broker_port, http_port):
    hass = core.HomeAssistant(directory)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    settings["http"] = {"server_host": "127.0.0.1", "server_port": int(http_port)}
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    # Finding the computer's own address would open a socket to the network.
    own_address = AsyncMock(return_value="127.0.0.1")
    with patch("homeassistant.components.http.async_get_source_ip", own_address):
        for domain in "homeassistant", "persistent_notification", "http", "mqtt", "automation":
            assert await async_setup_component(hass, domain, settings), domain
    flows = hass.config_entries.flow
    flow = await flows.async_init("mqtt", context={"source": "user"})
    if "menu_options" in flow:  # From 2027.1 on, it first asks for a broker or a socket.
        await flows.async_configure(flow["flow_id"], {"next_step_id": "broker"})
    other_settings = {"set_client_cert": False, "set_ca_cert": "off"}
    broker = {"broker": "127.0.0.1", "port": int(broker_port), "other_settings": other_settings}
    assert (await flows.async_configure(flow["flow_id"], broker))["type"] == "create_entry"
    await hass.async_start()
    return hass


def describe_entities(hass):
    """Return each entity's device, that device's parent, and whether it is disabled."""
    devices, entities = device_registry.async_get(hass), {}
    for entity in entity_registry.async_get(hass).entities.values():
        if entity.device_id:
            device = devices.async_get(entity.device_id)
            parent = device.via_device_id and devices.async_get(device.via_device_id).name
            entities[entity.entity_id] = [device.name, parent, entity.disabled]
    return entities


async def run_command(hass, command, *arguments):
    if command == "states":
        return {state.entity_id: state.as_dict() for state in hass.states.async_all()}
    if command == "notifications":
        notifications = persistent_notification._async_get_or_create_notifications(hass)
        return [notification["message"] for notification in notifications.values()]
    if command == "registry":
        return describe_entities(hass)
    if command == "set":
        hass.states.async_set(*arguments)
    else:
        await hass.services.async_call(*command.split("."), *arguments, blocking=True)
    await hass.async_block_till_done()
    return None


async def main():
    logging.basicConfig(level=logging.WARNING)
    hass = await start_core(*sys.argv[1:])
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json_dumps(await run_command(hass, *json.loads(line))), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main())
