from django.contrib.auth.decorators import login_required
from django.shortcuts import get_object_or_404, render

from helpdesk.models import Ticket


def content_security_policy(get_response):
    def middleware(request):
        response = get_response(request)
        response["Content-Security-Policy"] = "default-src 'self'; base-uri 'none'"
        return response

    return middleware


@login_required
def ticket(request, pk):
    ticket = get_object_or_404(Ticket, pk=pk, team=request.user.team)
    return render(request, "helpdesk/ticket.html", {"ticket": ticket})
