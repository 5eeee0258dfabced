"""The same routes on each framework: `python frameworks.py NAME FD`, or an app for a server."""

import asyncio
import socket
import sys
import time


def answer(user, route):
    """A status and a body."""
    if route == "fail":
        raise KeyError(user)
    if route == "block":
        time.sleep(0.3)
    return {"busy": 503, "refuse": 403}.get(route, 200), user


async def answer_async(user, route):
    if route == "linger":
        await asyncio.sleep(0.5)
    return answer(user, route)


def words():
    for pause in (0.1, 0.3, 0):
        time.sleep(pause)
        yield b"word"


async def words_async():
    for word in words():
        yield word


def django_app(kind):
    from django import http, urls
    from django.conf import settings
    from django.core import asgi, wsgi

    def view(request, user, route):
        time.sleep(0.5 * (route == "linger"))
        status, body = answer(user, route)
        return http.HttpResponse(body, status=status)

    async def view_async(request, user, route):
        status, body = await answer_async(user, route)
        return http.HttpResponse(body, status=status)

    inner = [urls.path("<route>", view if kind == "wsgi" else view_async)]
    source = words if kind == "wsgi" else words_async
    flow = urls.path("a/long/flow", lambda _: http.StreamingHttpResponse(source()))
    globals()["urlpatterns"] = [flow, urls.path("<user>/", urls.include(inner))]
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    return wsgi.get_wsgi_application() if kind == "wsgi" else asgi.get_asgi_application()


def django_wsgi():
    return django_app("wsgi")


def django_asgi():
    return django_app("asgi")


def starlette_app():
    from starlette import applications, responses, routing

    async def view(request):
        status, body = await answer_async(**request.path_params)
        return responses.Response(body, status)

    flow = routing.Route("/a/long/flow", lambda _: responses.StreamingResponse(words()))
    return applications.Starlette(routes=[routing.Route("/{user}/{route}", view), flow])


def flask_app():
    import flask

    def view(user, route):
        time.sleep(0.5 * (route == "linger"))
        return answer(user, route)[::-1]

    app = flask.Flask("app")
    app.add_url_rule("/<user>/<route>", view_func=view)
    app.get("/a/long/flow")(words)
    app.post("/up")(lambda: flask.request.get_data())
    return app


def bridged_flask():
    from asgiref.wsgi import WsgiToAsgi

    return WsgiToAsgi(flask_app())


def sanic_app():
    import sanic

    async def view(request, user, route):
        status, body = await answer_async(user, route)
        return sanic.text(body, status)

    async def breaks(request):
        await (await request.respond()).send("word")
        raise KeyError

    async def flow(request):
        response = await request.respond()
        for word in words():
            await response.send(word)

    app = sanic.Sanic("app")
    app.add_route(flow, "/a/long/flow")
    app.add_route(breaks, "/breaks/in/stream")
    app.add_route(view, "/<user>/<route>")
    return app


def sanic(listener):
    sanic_app().run(sock=listener, single_process=True)


def pywsgi(listener):
    from gevent import monkey, pywsgi

    monkey.patch_all()
    listener = socket.socket(fileno=listener.detach())
    pywsgi.WSGIServer(listener, flask_app()).serve_forever()


def aiohttp(listener):
    from aiohttp import web

    async def view(request):
        status, body = await answer_async(**request.match_info)
        return web.Response(text=body, status=status)

    async def flow(request):
        await (response := web.StreamResponse()).prepare(request)
        for word in words():
            await response.write(word)
        return response

    app = web.Application()
    app.router.add_get("/a/long/flow", flow)
    app.router.add_get("/{user}/{route}", view)
    web.run_app(app, sock=listener)


def tornado(listener):
    from tornado import httpserver, web, wsgi

    class View(web.RequestHandler):
        async def get(self, user, route):
            status, body = await answer_async(user, route)
            self.set_status(status)
            self.write(body)

    class Flow(web.RequestHandler):
        async def get(self):
            for word in words():
                self.write(word), await self.flush()

    polling = asyncio.Queue()

    class Wait(web.RequestHandler):
        async def get(self):
            polling.put_nowait(self)
            await asyncio.Event().wait()

    class Tell(web.RequestHandler):
        async def get(self):
            (await polling.get()).finish("news")
            raise KeyError

    def raw(environ, start_response):
        start_response("503 Busy", [])
        return []

    routes = [(r"/(\w+)/(\w+)", View), ("/long/poll/wait", Wait), ("/long/poll/tell", Tell)]
    routes.append(("/a/long/flow", Flow))
    for name, app in {"flask": flask_app(), "raw": raw}.items():
        routes.append(
            (f"/bridge/to/{name}", web.FallbackHandler, {"fallback": wsgi.WSGIContainer(app)})
        )

    async def serve():
        listener.setblocking(False)
        httpserver.HTTPServer(web.Application(routes)).add_socket(listener)
        await asyncio.Event().wait()

    asyncio.run(serve())


if __name__ == "__main__":
    globals()[sys.argv[1]](socket.socket(fileno=int(sys.argv[2])))
