"""WSGI middleware that records each authenticated POST /servers/ID/action, including those that Nova rejects."""
import re
from typing import Callable

from webob import Request, Response
from webob.dec import wsgify

from json_log import append_record


@wsgify.middleware
def record_action(request: Request, application: Callable) -> Response:
    match = re.search(r"/servers/([^/]+)/action$", request.path)
    if not match:
        return request.get_response(application)
    body = request.json
    response = request.get_response(application)
    append_record("server-actions", server_id=match[1], body=body, status=response.status_code,
                  request_id=request.environ["nova.context"].request_id)
    return response


def create_filter(global_config: dict) -> Callable:
    return record_action
